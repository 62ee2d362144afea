"""uv, Poetry, PDM, Pipenv and pip, with their lockfiles."""

import json
import re
from collections import defaultdict

from git_lot.runners.manifests import Table
from git_lot.runners.packages import LockedPackage, PackageManager, Packages, source_key

# Python markers that seldom hold where a gate runs.
_ELSEWHERE = r"version (<|==)|== .(win32|Windows|nt)\b"


def _is_for_elsewhere(marker: object) -> bool:
    return all(re.search(_ELSEWHERE, alternative) for alternative in str(marker).split(" or "))


def _is_fork_for_elsewhere(entry: Table) -> bool:
    """Return True for a version that uv locks only for older Pythons or other platforms."""
    return _is_for_elsewhere(" or ".join(entry.get("resolution-markers", [])))


def _uv_poetry_or_pdm(text: str) -> Packages:
    import tomllib

    entries = tomllib.loads(text).get("package", [])
    groups = _uv_groups(entries)
    for entry in entries:
        name, needed_in = entry["name"], groups[entry["name"]]
        origin = [entry.get(key) for key in ("source", "groups", "revision", "url", "path")]
        source = source_key(*origin, [] if "" in needed_in else sorted(needed_in))
        is_optional = (
            needed_in == {"elsewhere"}
            or _is_for_elsewhere(entry.get("markers") or entry.get("marker"))
            or _is_fork_for_elsewhere(entry)
            or "virtual" in entry.get("source", {})
        )
        yield LockedPackage(name, str(entry.get("version", "")), source, is_optional=is_optional)


def _uv_groups(entries: list[Table]) -> defaultdict[str, set[str]]:
    """Return the groups and extras that need each package. A plain dependency is in the group ""."""
    groups = defaultdict[str, set[str]](set)
    for entry in entries:
        lists = [*entry.get("optional-dependencies", {}).items(), *entry.get("dev-dependencies", {}).items()]
        for group, dependencies in [("", entry.get("dependencies", [])), *lists]:
            for item in dependencies:
                if isinstance(item, dict):  # Poetry and PDM list strings, and give each entry its groups.
                    is_elsewhere = _is_fork_for_elsewhere(entry) or _is_for_elsewhere(item.get("marker"))
                    groups[item["name"]].add("elsewhere" if is_elsewhere else group)
    return groups


def _pipenv(text: str) -> Packages:
    for group, entries in json.loads(text).items():
        for name, entry in entries.items() if group != "_meta" else ():
            source = source_key(*map(entry.get, ("ref", "file", "path")))
            version = entry.get("version", "").removeprefix("==")
            yield LockedPackage(name, version, source, is_optional=_is_for_elsewhere(entry.get("markers")))


def _pip(text: str) -> Packages:
    for name, version in re.findall(r"(?m)^\s*(\w[\w.-]*)(?:\[.*])?\s*==\s*([\w.!+-]+)(?![\w.*])", text):
        yield LockedPackage(name, version)


UV = PackageManager(
    "uv",
    "python",
    _uv_poetry_or_pdm,
    lockfiles=("uv.lock",),
    install="sync --frozen --all-packages",
    optional_sets={"--extra": ("project.optional-dependencies",), "--group": ("dependency-groups",)},
    settings=("uv.toml",),
    workspace=("pyproject.toml", "tool", "uv", "workspace", "members"),
    user_variables=("uv_",),
    withheld_variables=("UV_PROJECT", "UV_PROJECT_ENVIRONMENT", "UV_NO_SYNC", "UV_SYSTEM_PYTHON"),
    install_variables={"UV_COMPILE_BYTECODE": "1"},  # bytecode written during a run is lost with the overlay
    run_variables={"UV_NO_SYNC": "1"},
)
POETRY = PackageManager(
    "poetry",
    "python",
    _uv_poetry_or_pdm,
    lockfiles=("poetry.lock",),
    install="install --no-interaction",
    optional_sets={
        "--extras": ("project.optional-dependencies", "tool.poetry.extras"),
        "--with": ("tool.poetry.group",),
    },
    user_variables=("poetry_",),
    install_variables={
        "POETRY_VIRTUALENVS_CREATE": "true",
        "POETRY_VIRTUALENVS_IN_PROJECT": "true",
        "POETRY_VIRTUALENVS_PATH": ".venv",  # or it would take the user's, which it keeps for the same path
    },
)
PDM = PackageManager(
    "pdm",
    "python",
    _uv_poetry_or_pdm,
    lockfiles=("pdm.lock",),
    install="sync",  # with every group and extra that the lockfile has
    user_variables=("pdm_",),
    install_variables={"PDM_IGNORE_ACTIVE_VENV": "1"},
)
PIPENV = PackageManager(
    "pipenv",
    "python",
    _pipenv,
    lockfiles=("Pipfile.lock",),
    install="sync --dev",
    add="install",
    install_variables={"PIPENV_VENV_IN_PROJECT": "1", "PIPENV_IGNORE_VIRTUALENVS": "1"},
)
PIP = PackageManager(
    "pip",
    "python",
    _pip,
    user_variables=("pip_",),
    withheld_variables=("PIP_TARGET", "PIP_PREFIX", "PIP_USER"),
)
# Where nothing else decides between two lockfiles, the earlier manager is used.
MANAGERS = (UV, POETRY, PDM, PIPENV, PIP)
