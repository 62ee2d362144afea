"""What decides the bytes that git stores for a file."""

import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from git_lot.repo.files import content_of, parents_of, temporary_directory
from git_lot.repo.git import Git, create_git_dir, decode, nul_joined
from git_lot.repo.repository import Repository
from git_lot.rules.ids import TreeId

_NAME = ".gitattributes"
CONVERSIONS = ("filter", "ident", "working-tree-encoding")
_CORE_SETTINGS = ("autocrlf", "eol", "filemode", "symlinks", "ignorecase", "precomposeunicode")
_SETTINGS = (*(f"core.{name}" for name in _CORE_SETTINGS), "filter.", "attr.", "lfs.extension.")

Attributes = dict[str, dict[str, str]]  # path -> attribute -> value, for those that are in force


def conversion_sources(repo: Repository, directories: Iterable[str]) -> dict[str, str]:
    """Return the text of every setting and attributes file that can change a stored blob, tracked or not."""
    home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    personal = os.path.expanduser(repo.config.get("core.attributesfile") or home / "git/attributes")
    outside = [repo.workspace / personal, repo.common_dir / "info/attributes"]
    outside += [prefix / "etc/gitattributes" for prefix in Path(shutil.which("git") or "/").resolve().parents]
    root = str(repo.workspace)
    files = {str(path): str(path) for path in outside}
    files |= {f"{directory}/{_NAME}".lstrip("/"): f"{root}/{directory}/{_NAME}" for directory in directories}
    sources = {
        name: decode(content_of(path) or b"") for name, path in files.items() if os.access(path, os.R_OK)
    }
    return sources | dict(repo.config.below(*_SETTINGS))


def converting_directories(sources: Mapping[str, str]) -> list[str]:
    """Return the directories whose attributes file mentions a conversion; "" for a file outside the tree."""
    files = (name for name in sources if name.startswith("/") or name.endswith(_NAME))
    converting = (name for name in files if any(attribute in sources[name] for attribute in CONVERSIONS))
    return sorted({"" if name.startswith("/") else name.rpartition("/")[0] for name in converting})


def conversions(git: Git, paths: Collection[str], *options: str) -> Attributes:
    """Return the filter, ident and encoding attributes that apply to each of the paths."""
    found: Attributes = {}
    if paths:
        records = git.records("check-attr", *options, "-z", "--stdin", *CONVERSIONS, input=nul_joined(paths))
        for path, name, value in zip(records[::3], records[1::3], records[2::3], strict=True):
            if value not in ("unspecified", "unset"):
                found.setdefault(path, {})[name] = value
    return found


def committed_conversions(repo: Repository, tree: TreeId, paths: Collection[str]) -> Attributes:
    """Return the conversions that the tree itself gives, with no attributes file from outside it."""
    stored = repo.objects.tree(tree)
    entries = {name: stored.entry(name) for name in attribute_files(paths) if stored.read(name)}
    if not paths or not entries:
        return {}
    with temporary_directory(repo.cache) as directory:
        create_git_dir(directory / ".git", repo.object_dirs)
        git = Git.private(directory / ".git", directory)
        git.set_index_entries(entries)
        return conversions(git, paths, "--cached")


def attribute_files(paths: Iterable[str]) -> list[str]:
    """Return the places in the tree where attributes for these paths may stand."""
    return [f"{directory}/{_NAME}".lstrip("/") for directory in parents_of(paths)]
