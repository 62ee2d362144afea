"""Protecting a linter's config: the files that it looks for, that its command names, and that those extend."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from git_lot.rules.patterns import literal
from git_lot.rules.protection import ProtectedPart, Protection
from git_lot.rules.trees import Tree
from git_lot.runners.ecosystems import part_of
from git_lot.runners.linters.known import Linter, Words, loose_words
from git_lot.runners.manifests import (
    is_directory,
    is_file,
    is_inside,
    join,
    setting,
    text,
    upwards,
    with_needs,
)
from git_lot.runners.protecting import above, around, manifest_keys
from git_lot.runners.runner import Call


def shared_files(linter: Linter) -> Words:
    return tuple(dict.fromkeys(section[0] for section in linter.sections))


def _values(linter: Linter, call: Call) -> list[str]:
    """Return what the command gives for the tool's options and variables, and its `@FILE` arguments."""
    values = call.values(*linter.options) + [word[1:] for word in call.args if word.startswith("@")]
    for variable in filter(str.isupper, linter.options):
        for source in call.via:
            if variable in source:
                values += Call("", loose_words(source), "").values(variable)
    # A value may be a setting instead, as in `--config "line-length = 80"`.
    return [value for value in values if value and not re.search(r"^-|=|\n", value)]


def _named_files(tree: Tree, linter: Linter, call: Call) -> list[str]:
    """Return the files that the command names. They need not exist."""
    paths = [join(call.cwd, value) for value in _values(linter, call)]
    if linter.takes_projects:
        operands = [join(call.cwd, word) for word in call.args]
        paths += [path for path in operands if path.endswith(".json") or is_directory(tree, path)]
    names = [name for name in (*linter.files, *shared_files(linter)) if "*" not in name]
    files = []
    for path in filter(is_inside, paths):
        files += [join(path, name) for name in names] if is_directory(tree, path) else [path]
    return files


def _link_targets(linter: Linter, source: str) -> list[str]:
    """Return the values of the tool's `links`, in TOML, YAML or JSON with comments."""
    targets = []
    for key in linter.links:
        value = r"""\[[^\]]*\]|"[^"]*"|'[^']*'|\S+"""
        for found in re.findall(rf"""(?<![\w-]){key}["']?\s*[:=]\s*({value})""", source):
            quoted = re.findall(r"""["']([^"']+)["']""", found)
            targets += quoted or [found]
    return targets


def extended_files(
    linter: Linter,
    configs: Iterable[str],
    exists: Callable[[str], bool],
    read: Callable[[str], str],
    in_packages: Callable[[str, str], list[str]] = lambda directory, target: [],
) -> list[str]:
    """Return the files that these configs extend or refer to, however indirectly."""

    def linked_from(config: str) -> Iterator[str]:
        directory = posixpath.dirname(config)
        for target in _link_targets(linter, read(config)):
            for place in (join(directory, target), *in_packages(directory, target)):
                spellings = (place, f"{place}.json", join(place, linter.files[0]))
                yield from [path for path in spellings if is_inside(path) and exists(path)][:1]

    if not linter.links:
        return []
    return with_needs((path for config in configs for path in linked_from(config)), linked_from)


def _in_workspace_packages(tree: Tree, directory: str, target: str) -> list[str]:
    """Return where `@repo/config/base.json` may lie, if `@repo/config` is a package of the same workspace."""
    if target.startswith((".", "/")):
        return []
    places, members_of = [], part_of("javascript", "packages").node_workspace_members
    for member in (member for at in upwards(directory) for member in members_of(tree, at)):
        manifest = join(member, "package.json")
        name = str(setting(tree, manifest, "name"))
        if f"{target}/".startswith(f"{name}/"):
            inner = f".{target.removeprefix(name)}"
            exported = setting(tree, manifest, "exports", inner)
            places.append(join(member, exported if isinstance(exported, str) else inner))
    return places


def _common_faults(base: object, candidate: object) -> object:
    """Return what two baselines both allow: the keys and items of both, and the lower of two counts."""
    if isinstance(base, dict) and isinstance(candidate, dict):
        return {key: _common_faults(base[key], value) for key, value in candidate.items() if key in base}
    if isinstance(base, int) and isinstance(candidate, int):
        return min(base, candidate)
    if isinstance(base, list) and isinstance(candidate, list):
        added = Counter(map(repr, candidate)) - Counter(map(repr, base))
        return base if added else candidate
    return base


def _without_new_faults(base: bytes, candidate: bytes) -> bytes:
    """Return the candidate's baseline without what it adds.

    The base's own would not do, since tools fail on an entry that is not needed.
    """
    if not candidate.lstrip().startswith(b"{"):
        return base if Counter(candidate.splitlines()) - Counter(base.splitlines()) else candidate
    try:
        allowed = json.loads(candidate)
        common = _common_faults(json.loads(base or b"{}"), allowed)
    except RecursionError:
        raise ValueError("nested too deeply") from None
    return candidate if common == allowed else json.dumps(common, indent=2).encode()


def protect(tree: Tree, linter: Linter, call: Call) -> Protection:
    """Return the paths of all that steers this call of the tool."""

    def wherever(names: Words) -> Words:
        if not linter.is_nested:
            return above(call.cwd, names)
        is_given_outer_path = any(word.startswith("..") for word in call.args)
        return around("" if is_given_outer_path else call.cwd, names)

    named = _named_files(tree, linter, call)
    nearby = [join(at, name) for at in upwards(call.cwd) for name in (*linter.files, *shared_files(linter))]
    configs = [path for path in nearby + named if is_file(tree, path)]
    lookups = (partial(is_file, tree), partial(text, tree), partial(_in_workspace_packages, tree))
    named += extended_files(linter, configs, *lookups)

    harness = list(wherever(linter.files))
    if "cargo clippy" in linter.programs:
        harness += part_of("rust", "config").protected_configs(tree, call, call.cwd)
    parts = {name: list(wherever((name,))) for name in shared_files(linter)}
    baselines = list(above(call.cwd, linter.baselines))
    ignore_files = list(around(call.cwd, linter.ignore_files))
    for path in named:
        name = posixpath.basename(path)
        if name in parts:
            parts[name].append(literal(path))
        elif linter.baselines and re.search("baseline|suppressions", name):
            baselines.append(literal(path))
        elif name not in linter.ignore_files:
            harness.append(literal(path))
        else:
            ignore_files.append(literal(path))
    partials = [_section_part(linter, name, tuple(patterns)) for name, patterns in parts.items()]
    if baselines:
        partials.append(ProtectedPart(tuple(baselines), lambda data: (data, None), _without_new_faults))
    return Protection(
        harness=(*harness, *ignore_files),
        partial=tuple(partials),
        is_remembered=True,
        ignore_files=tuple(ignore_files),
    )


def _section_part(linter: Linter, name: str, patterns: Words) -> ProtectedPart:
    return manifest_keys(name, patterns, *(section[1:] for section in linter.sections if section[0] == name))
