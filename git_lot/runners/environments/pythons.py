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
from git_lot.runners.packages import normal_name

_USUAL_NAMES = (".venv", "venv")
_BESIDE_PROGRAMS = ("lib", "lib64", "libexec", "include", "versions", "pyvenv.cfg")


def is_virtualenv(path: Path) -> bool:
    return os.path.isfile(path / "pyvenv.cfg")


def parts_of_installation(programs: Path) -> Iterator[Path]:
    """Yield a directory of programs and the libraries beside it, and the same for a virtualenv's own Python."""
    python = programs / "python"
    linked = [programs / python.readlink(), python.resolve()] if python.is_symlink() else []
    for directory in {programs, *(Path(os.path.normpath(link)).parent for link in linked)}:
        yield from (directory, *(directory.parent / name for name in _BESIDE_PROGRAMS))


def search_path() -> list[Path]:
    return [Path(entry) for entry in dict.fromkeys(os.get_exec_path()) if os.path.isabs(entry)]


def activated() -> Path | None:
    named = os.environ.get("VIRTUAL_ENV")
    return Path(named) if named and is_virtualenv(Path(named)) else None


def virtualenvs_on_path() -> list[Path]:
    return [entry.parent for entry in search_path() if entry.name == "bin" and is_virtualenv(entry.parent)]


def virtualenv_in(directory: Path, names: Iterable[str] = ()) -> str | None:
    """Return the name of the directory's virtualenv: the activated one, one with a usual name, or one of these."""
    active = activated()
    candidates = [*_USUAL_NAMES, *sorted(names)]
    if active and active.parent == directory:
        candidates.insert(0, active.name)
    return next((name for name in candidates if is_virtualenv(directory / name)), None)


def managed_virtualenvs(project: Path) -> Iterator[Path]:
    """Yield the virtualenvs that uv was told to use, or that Poetry keeps for this directory."""
    if (named := os.environ.get("UV_PROJECT_ENVIRONMENT")) and is_virtualenv(project / named):
        yield project / named
    if os.path.exists(project / "poetry.lock"):
        is_mac = sys.platform == "darwin"
        caches = "~/Library/Caches" if is_mac else os.environ.get("XDG_CACHE_HOME", "~/.cache")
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
    """Return the site directories of a virtualenv. Any other Python is given by its site directory."""
    return site_directories(python) or [python]


def host_site_directories(worktrees: Iterable[Path]) -> list[Path]:
    """Return where the Pythons on PATH have their packages, without starting any of them."""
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


def _project_of(distribution: str) -> str:
    return re.split(r"-\d|\.(?:egg|dist)-", distribution)[0]


def installs(sites: Iterable[Path], project_names: Iterable[str]) -> list[Path]:
    """Return the metadata of each installed copy of these projects, editable or not."""
    wanted = set(map(normal_name, project_names))
    found = (site / name for site in (sites if wanted else ()) for name in distributions(site))
    return [path for path in found if normal_name(_project_of(path.name)) in wanted]


def local_installs(sites: Iterable[Path], project_names: Iterable[str]) -> list[Path]:
    """Return the copies installed from a directory or a file. One from an index is only a dependency."""
    return [
        path
        for path in installs(sites, project_names)
        if path.suffix == ".egg-link" or b'"file://' in (content_of(path / "direct_url.json") or b"")
    ]


def providers(sites: Iterable[Path], module: str) -> list[str]:
    """Return the names of the distributions that installed this module, or else the nearest package above it."""
    files = {
        _project_of(name): _installed_paths(site / name)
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
    """Return a distribution's paths, one to a line. An editable install records no module, so its name stands in."""
    record = content_of(metadata / "RECORD") or b""
    tops = (content_of(metadata / "top_level.txt") or b"").split()
    if b".pth," in record:
        tops.append(os.fsencode(metadata.name.partition("-")[0]))
    return b"\n".join([b"", record, *(top + b"/" for top in tops)])
