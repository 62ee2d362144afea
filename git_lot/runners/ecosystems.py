"""The list of ecosystems, and finding what their folders offer. Nothing is imported before it is needed."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase, translate
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

from git_lot.runners.runner import Call, Runner

_FOLDERS = ("bun", "cmake", "go", "javascript", "jvm", "php", "python", "ruby", "rust")
_Ability = TypeVar("_Ability")


class Ecosystem(NamedTuple):
    """What a folder's `__init__.py` declares as its `ECOSYSTEM`. Each text is a list of words."""

    # By each runner's name in a contract, a pattern for its programs. The module of that name has a `RUNNER`.
    runners: Mapping[str, str]
    programs: str  # that a gate may start without the user's consent
    noticed_programs: str = ""  # that get a shim, to show a runner behind a command that we can't read
    manifests: str = ""  # files that show a project, when we look for suites below the root
    dependency_files: str = ""  # patterns for the names of files that declare or lock dependencies
    suffixes: str = ""  # of the source files that its `layout.py` and `imports.py` read
    variables: str = ""  # where its tools are, and which version to use; gates get these
    download_variables: str = ""  # how to reach a registry; gates get these, and they don't end reuse
    steering_variables: str = ""  # these can choose tests or load code, so only a gate's `env` lets them in
    litter: str = ""  # patterns for the names of caches that its tools leave, and that no gate needs
    installed: str = ""  # patterns for the names of what its package managers put in a project
    environment_signs: str = ""  # files that mark a folder of any name as installed


@cache
def ecosystems() -> dict[str, Ecosystem]:
    return {name: import_module(f"{__package__}.{name}").ECOSYSTEM for name in _FOLDERS}


def _has_name(path: str, patterns: Iterable[str]) -> bool:
    name = os.path.basename(path.rstrip("/"))
    return any(fnmatchcase(name, pattern) for text in patterns for pattern in text.split())


def is_litter(path: str) -> bool:
    """Return True if the path's last name is that of a cache that some tool leaves behind."""
    return _has_name(path, [".DS_Store", *(ecosystem.litter for ecosystem in ecosystems().values())])


def declares_dependencies(path: str) -> bool:
    return _dependency_file().match(os.path.basename(path)) is not None


@cache
def _dependency_file() -> re.Pattern[str]:
    patterns = " ".join(ecosystem.dependency_files for ecosystem in ecosystems().values())
    return re.compile("|".join(map(translate, patterns.split())))


def is_installed(path: str) -> bool:
    """Return True if a package manager made what lies at this absolute path."""
    signs = (sign for ecosystem in ecosystems().values() for sign in ecosystem.environment_signs.split())
    has_sign = any(os.path.isfile(f"{path}/{sign}") for sign in signs)
    return has_sign or _has_name(path, (ecosystem.installed for ecosystem in ecosystems().values()))


@cache
def part_of(ecosystem: str, part: str) -> Any:
    """Return the ecosystem's module of that name, or None. The caller's protocol says what it has."""
    has_part = os.path.exists(f"{os.path.dirname(__file__)}/{ecosystem}/{part}.py")
    return import_module(f"{__package__}.{ecosystem}.{part}") if has_part else None


def parts(part: str) -> list[Any]:
    """Return the module of that name from each ecosystem that has one."""
    return [module for name in _FOLDERS if (module := part_of(name, part))]


@cache
def _folders_of_suffixes() -> dict[str, str]:
    return {suffix: name for name, ecosystem in ecosystems().items() for suffix in ecosystem.suffixes.split()}


def part_for_file(path: str, part: str) -> Any:
    """Return the module of that name from the ecosystem whose source this file is, or None."""
    folder = _folders_of_suffixes().get(f".{path.rpartition('.')[2]}") if "." in path else None
    return part_of(folder, part) if folder else None


@cache
def _folders_of_runners() -> dict[str, str]:
    folders = {runner: name for name, ecosystem in ecosystems().items() for runner in ecosystem.runners}
    return folders | {"junit": "results"}  # Any tool may write that format.


def runner_names() -> list[str]:
    return sorted(_folders_of_runners())


def runner_named(name: str) -> Runner:
    runner: Runner = part_of(_folders_of_runners()[name], name).RUNNER
    return runner


def runners_with(ability: Callable[..., _Ability], names: Iterable[str]) -> list[_Ability]:
    """Return those of the named runners that have this ability, which is a protocol of `runner.py`."""
    runners: list[Any] = [runner_named(name) for name in names]
    return [runner for runner in runners if ability in type(runner).__mro__]


def runners_of(call: Call) -> list[str]:
    """Return the names of the runners that run tests in this command."""
    patterns = (item for ecosystem in ecosystems().values() for item in ecosystem.runners.items())
    names = [name for name, pattern in patterns if re.fullmatch(pattern, call.program)]
    return [name for name in names if runner_named(name).recognises(call)]
