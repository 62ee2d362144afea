"""The paths beyond the repository that a tree's files name, as `../common` or `dirname $PWD`/common do.

A compiler or a shell script does not say what it has read, so a run is taken to have read all of these.
"""

import json
import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from heapq import nsmallest

from git_lot.repo.files import write_whole
from git_lot.repo.repository import Repository
from git_lot.rules.digests import digest
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import LotError
from git_lot.rules.trees import EMPTY_TREE, LINK, SUBMODULE, Change, Tree

SOURCE_BYTES = 1_000_000
_PROSE = (".md", ".rst", ".html", ".svg", ".map")
_MOST_FILES = 500  # read at once, besides manifests
_MANIFEST = r"(^|/)(Cargo\.toml|go\.(mod|work)|pom\.xml|[^/]*\.gradle(\.kts)?|CMakeLists\.txt|Gemfile|composer\.json)$"
_SCRIPT = r"(?i)(\.(ba)?sh|\.mk|makefile|justfile)$"
_RELATIVE = r"(\.\./(?:\.\./)*)([\w@+*-][\w@+*./-]*)"
_QUOTED = r"""(\.\./(?:\.\./)*)([\w][^"'\n$*]{0,200})["']"""  # may hold spaces
_STEP_UP = r"\.\.(?<!\.\.\.)(?=[\"'/])|dirname|parents\[(\d)\]|[pP]arent(?![a-z])"
_OWN_PATH = r"__file__|__dirname|__FILE__|__dir__|\$\{?0|BASH_SOURCE|import\.meta"
_SEGMENT = r"""(?:["']|[)}"]/)([\w@+-][\w@+.-]*)"""
_GOES_UP = r"""(?m)(?:cd|pushd|-C) +\S*\.\./?["']?(?:[\s;&)]|$)|\.\./["']?\$|=\S*\.\.["']?$"""


def named_by_tree(repo: Repository, tree: TreeId, inputs: tuple[str, ...]) -> set[str]:
    """Return the paths, from the root, reading only the files changed since the last tree with these `inputs`."""
    record = repo.cache / f"named-paths-{digest(inputs)[:8]}"
    by_file: dict[str, list[str]]
    try:
        last, by_file = json.loads(record.read_bytes())
        changes = repo.objects.diff(last, tree)
    except (OSError, ValueError, TypeError, LotError):
        by_file, changes = {}, repo.objects.diff(EMPTY_TREE, tree)
    for change in changes:
        by_file.pop(change.path, None)
    links = {path for path, _, new in changes if new and new.mode == LINK}
    for path, content in _contents(repo, changes):
        if path in links:
            by_file[path] = _target_outside(path, os.fsdecode(content))
        elif found := named_by_file(repo.objects.tree(tree), path, content):
            by_file[path] = sorted(found)
    if changes:
        with suppress(OSError):
            write_whole(record, json.dumps([tree, by_file]).encode())
    return {path for paths in by_file.values() for path in paths}


def _target_outside(link: str, target: str) -> list[str]:
    """Return the path that a link leads to, unless that is in the tree."""
    path = posixpath.normpath(posixpath.join(posixpath.dirname(link), target))
    return [path] if path.startswith(("/", "../")) else []


def _contents(repo: Repository, changes: list[Change]) -> Iterator[tuple[str, bytes]]:
    blobs = [(path, new.oid) for path, _, new in changes if new and new.mode != SUBMODULE]
    if len(blobs) > _MOST_FILES:
        links = [(path, new.oid) for path, _, new in changes if new and new.mode == LINK]
        blobs = links + _most_likely(blobs)
    contents = repo.objects.read_all([oid for _, oid in blobs], SOURCE_BYTES)
    return ((path, contents.get(oid, b"")) for path, oid in blobs)


def _most_likely(blobs: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Return every manifest, and then what lies nearest to the root: scripts and tests before other files."""
    is_manifest, is_script = re.compile(_MANIFEST).search, re.compile(_SCRIPT).search

    def distance(blob: tuple[str, str]) -> int:
        path = blob[0]
        return path.count("/") + (0 if "test" in path or "spec" in path or is_script(path) else 3)

    manifests = [blob for blob in blobs if is_manifest(blob[0])]
    return list(dict.fromkeys(manifests + nsmallest(_MOST_FILES, blobs, key=distance)))


def named_by_file(tree: Tree, file: str, content: bytes) -> set[str]:
    """Return the paths that a file names, which may hold `*`. It errs towards too many: missing ones are free."""
    may_step_up = b".." in content or b"dirname" in content or b"arent" in content
    if not may_step_up or file.endswith(_PROSE) or b"\0" in content:
        return set()
    text, directory = os.fsdecode(content), posixpath.dirname(file)
    is_script = text.startswith("#!") or bool(re.search(_SCRIPT, file))
    found = set(_spelled_out(tree, directory, text, is_script))
    names = set(_computed(directory, text))
    if is_script and re.search(_GOES_UP, text):
        names.update(re.findall(r"[\w@+][\w@+.-]*", text))
    own = {*tree.listing(), *tree.listing(directory)}
    return found | {f"../{name}" for name in names - own}


def _depth(directory: str) -> int:
    return len(directory.split("/")) if directory else 0


def _spelled_out(tree: Tree, directory: str, text: str, is_script: bool) -> Iterator[str]:
    """Yield the paths that the text begins with `../`, as seen from the repository's root."""
    depth = _depth(directory)
    for dots, rest in {*re.findall(_RELATIVE, text), *re.findall(_QUOTED, text)}:
        steps, first = len(dots) // 3, rest.partition("/")[0]
        if not is_script and ("*" in first or _is_in_tree(tree, f"{directory}/{dots}", first)):
            continue
        # It may count from the file, or from any directory that a command runs in.
        for beyond in {1, 2, steps - depth}.intersection(range(1, steps + 1)):
            yield "../" * beyond + rest


def _is_in_tree(tree: Tree, directory: str, name: str) -> bool:
    """Return True if the directory has that name with any extension, since an import may leave that out."""
    directory = posixpath.normpath(directory.lstrip("/"))
    listing, stem = tree.listing("" if directory == "." else directory), f"{name.partition('.')[0]}."
    return name in listing or any(other.startswith(stem) for other in listing)


def _computed(directory: str, text: str) -> Iterator[str]:
    """Yield the names that are joined to a parent directory, as in `Join("..", "common")`."""
    end = 0
    for step in re.finditer(_STEP_UP, text):
        if step.start() < end:
            continue
        start = max(text.rfind("\n", 0, step.start()) + 1, step.start() - 200)
        end = step.start() + len(text[step.start() : step.start() + 200].partition("\n")[0])
        line = text[start:end]
        steps = sum(int(number or 0) + 1 for number in re.findall(_STEP_UP, line))
        leaves_tree = steps > _depth(directory) + 1 or not re.search(_OWN_PATH, line)
        if leaves_tree:
            yield from re.findall(_SEGMENT, text[step.end() : end])
