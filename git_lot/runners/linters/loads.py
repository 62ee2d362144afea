"""What a tool's config pulled in during a run: other configs, plugins and rules, but not the project's code."""

import os
import posixpath
import re
from collections.abc import Sequence
from functools import partial

from git_lot.rules.limits import CONFIG_BYTES
from git_lot.rules.reports import Footprint
from git_lot.rules.trees import Change
from git_lot.runners.ecosystems import part_of
from git_lot.runners.launch import Launch
from git_lot.runners.linters.config import extended_files, shared_files
from git_lot.runners.linters.known import Linter
from git_lot.runners.manifests import decode, join, upwards
from git_lot.runners.runner import Call

LinterCalls = Sequence[tuple[Linter, Call]]

SOURCE_DIRECTORY = r"(src|lib|bin|app|cmd)/"
TOOL_DIRECTORY = r"\.|(tools?|tooling|scripts?|ci|hack|config)/"
PYTHON_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
# These are protected by name or in part, if at all.
NEVER_WHOLE = ("package.json", "pyproject.toml", ".gitignore", ".eslintignore", "eslint-suppressions.json")


def instrument(launch: Launch, linters: LinterCalls) -> None:
    for ecosystem in _ecosystems_of(linters):
        calls = [call for linter, call in linters if linter.ecosystem == ecosystem]
        part_of(ecosystem, "linters").instrument(launch, calls)


def _ecosystems_of(linters: LinterCalls) -> list[str]:
    return sorted({linter.ecosystem for linter, _ in linters} - {""})


def has_file(launch: Launch, path: str) -> bool:
    return os.path.isfile(launch.checkout / path)


def text_of(launch: Launch, path: str) -> str:
    file = launch.checkout / path
    if not has_file(launch, path) or file.stat().st_size > CONFIG_BYTES:
        return ""
    return decode(file.read_bytes())


def project_of(launch: Launch, path: str, *manifests: str) -> tuple[str, str]:
    """Return the nearest directory above the file that has one of these manifests, and its path from there."""
    for at in upwards(posixpath.dirname(path)):
        if at and any(has_file(launch, join(at, name)) for name in manifests):
            return at, path.removeprefix(f"{at}/")
    return "", path


def _extended_by_nested(launch: Launch, linter: Linter, directory: str) -> list[str]:
    """Return the files that the configs below a directory extend.

    Finding those takes a walk, so it is done once for each run and not for each verdict.
    """
    names = {*linter.files, *shared_files(linter)}
    configs = []
    for at, directories, files in os.walk(launch.checkout / directory):
        directories[:] = [name for name in directories if not re.match(r"\.|(node_modules|target)$", name)]
        configs += [os.path.relpath(f"{at}/{name}", launch.checkout) for name in names.intersection(files)]
    return extended_files(linter, configs, partial(has_file, launch), partial(text_of, launch))


def observe(launch: Launch, linters: LinterCalls) -> Footprint:
    files = set()
    for ecosystem in _ecosystems_of(linters):
        files |= part_of(ecosystem, "linters").loaded_config(launch, [call for _, call in linters])
    for linter, directory in {(linter, call.cwd) for linter, call in linters}:
        if linter.is_nested and linter.links:
            files.update(_extended_by_nested(launch, linter, directory))
    whole = (path for path in files if posixpath.basename(path) not in NEVER_WHOLE)
    return Footprint(tool_config=tuple(sorted(whole)))


def may_change_loads(changes: Sequence[Change], candidate: Footprint) -> bool:
    """Return True if the base's footprint may list a changed file, given the candidate's."""
    for path, _, new in changes:
        # A config may load all that a directory holds, and a manifest says which files are the project's own.
        is_dropped = new is None and (candidate.tool_config or candidate.tests)
        is_manifest = posixpath.basename(path) in ("package.json", *PYTHON_MANIFESTS)
        if path in candidate.tool_config or is_dropped or is_manifest:
            return True
    return False
