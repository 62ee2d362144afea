"""The Pythons on this machine that a gate may meet: virtualenvs, and the interpreters on PATH."""

import os
import re
import sys
from base64 import urlsafe_b64encode
from collections.abc import Iterable, Iterator
from hashlib import sha256
from pathlib import Path

from git_lot.repo.files import content_of
from git_lot.runners.environments.files import names_in

_USUAL_NAMES = (".venv", "venv")


def is_virtualenv(path: Path) -> bool:
    return os.path.isfile(path / "pyvenv.cfg")


def is_our_own(virtualenv: Path) -> bool:
    return os.path.realpath(virtualenv) == os.path.realpath(sys.prefix)


def search_path() -> list[Path]:
    return [Path(entry) for entry in dict.fromkeys(os.get_exec_path()) if os.path.isabs(entry)]


def activated() -> Path | None:
    named = os.environ.get("VIRTUAL_ENV")
    return Path(named) if named and is_virtualenv(Path(named)) else None


def virtualenvs_on_path() -> list[Path]:
    return [entry.parent for entry in search_path() if entry.name == "bin" and is_virtualenv(entry.parent)]


def virtualenv_in(directory: Path, names: Iterable[str] = ()) -> str | None:
    """The name of the directory's virtualenv: the activated one, one with a usual name, or one of these."""
    active = activated()
    candidates = [*_USUAL_NAMES, *sorted(names)]
    if active and active.parent == directory:
        candidates.insert(0, active.name)
    return next((name for name in candidates if is_virtualenv(directory / name)), None)


def managed_virtualenvs(project: Path) -> Iterator[Path]:
    """Those that uv was told to use, or that Poetry keeps for this directory."""
    if (named := os.environ.get("UV_PROJECT_ENVIRONMENT")) and is_virtualenv(project / named):
        yield project / named
    if os.path.exists(project / "poetry.lock"):
        caches = (
            "~/Library/Caches" if sys.platform == "darwin" else os.environ.get("XDG_CACHE_HOME", "~/.cache")
        )
        cache = os.environ.get("POETRY_CACHE_DIR", f"{caches}/pypoetry")
        store = Path(os.environ.get("POETRY_VIRTUALENVS_PATH", f"{cache}/virtualenvs")).expanduser()
        mark = urlsafe_b64encode(sha256(bytes(project)).digest())[:8].decode()
        found = [store / name for name in names_in(store) if f"-{mark}-py" in name]
        yield from sorted(filter(is_virtualenv, found), key=os.path.getmtime, reverse=True)


def site_directories(*prefixes: Path) -> list[Path]:
    places = [
        prefix / "lib" / version / site
        for prefix in prefixes
        for version in names_in(prefix / "lib")
        if version.startswith(("python", "pypy"))
        for site in ("site-packages", "dist-packages")
    ]
    return list(filter(os.path.isdir, places))


def sites_of(python: Path) -> list[Path]:
    """Return those of a virtualenv. Any other Python is given by its site directory."""
    return site_directories(python) or [python]


def host_site_directories(worktrees: Iterable[Path]) -> list[Path]:
    """Where the Pythons on PATH have their packages, found without starting any of them."""
    prefixes = [Path.home() / ".local"]
    for entry in search_path():
        if os.path.exists(entry / "python3") and not any(map(entry.is_relative_to, worktrees)):
            if entry.name == "shims":  # pyenv chooses among its versions only when it is run
                prefixes += [entry.parent / "versions" / name for name in names_in(entry.parent / "versions")]
            else:
                prefixes += [entry.parent, entry.parent / "local"]
    return site_directories(*dict.fromkeys(prefixes))


def distributions(site: Path) -> list[str]:
    return [name for name in names_in(site) if name.endswith((".dist-info", ".egg-info", ".egg-link"))]


def installs(sites: Iterable[Path], project_names: Iterable[str]) -> list[Path]:
    """The metadata of each installed copy of these projects, editable or not."""
    wanted = set(project_names)
    return [
        site / name
        for site in (sites if wanted else ())
        for name in distributions(site)
        if re.sub(r"[-.]+", "_", re.split(r"-\d|\.egg-", name)[0]).lower() in wanted
    ]


def local_installs(sites: Iterable[Path], project_names: Iterable[str]) -> list[Path]:
    """Those installed from a directory or a file. One from an index is only some package's dependency."""
    return [
        path
        for path in installs(sites, project_names)
        if path.suffix == ".egg-link" or b'"file://' in (content_of(path / "direct_url.json") or b"")
    ]


def providers(sites: Iterable[Path], module: str) -> list[str]:
    """The names of the distributions that installed this module, or else the nearest package above it."""
    files = {
        re.split(r"-\d|\.(?:egg|dist)-", name)[0]: _installed_paths(site / name)
        for site in sites
        for name in distributions(site)
        if os.path.isdir(site / name)
    }
    parts = module.split(".")
    for depth in range(len(parts), 0, -1):
        start = os.fsencode("\n" + "/".join(parts[:depth]))
        found = [name for name, paths in files.items() if start + b"/" in paths or start + b"." in paths]
        if found:
            return sorted(name.replace("_", "-") for name in found)
    return []


def _installed_paths(metadata: Path) -> bytes:
    """One to a line. An editable install records none of its modules, so its own name stands for them."""
    record = content_of(metadata / "RECORD") or b""
    tops = (content_of(metadata / "top_level.txt") or b"").split()
    if b".pth," in record:
        tops.append(os.fsencode(metadata.name.partition("-")[0]))
    return b"\n".join([b"", record, *(top + b"/" for top in tops)])
