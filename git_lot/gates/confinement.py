"""A sandbox for code that is not trusted. Unlike a gate's usual one, it shows only what is listed here."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from git_lot.gates.commands import search_path
from git_lot.repo.repository import Repository, ignored_paths
from git_lot.repo.throwaway import object_mounts
from git_lot.repo.tracing import traced
from git_lot.runners.environments.pythons import parts_of_installation
from git_lot.runners.environments.search import is_environment

_ISOLATION = """
    --unshare-all --unshare-user --disable-userns --cap-drop ALL --new-session --die-with-parent
    --proc /proc --dev /dev --tmpfs /tmp
"""
_SYSTEM = "/usr /lib /lib32 /lib64 /etc/alternatives /etc/ld.so.cache /etc/passwd /etc/group /etc/hosts"
_PROGRAMS = "/bin /sbin /usr/bin /usr/sbin /usr/local/bin /usr/local/sbin"
_HOME = "/tmp/home-of-the-sandbox"
_LARGEST_SCRIPT = 100_000


def run_confined(
    repo: Repository,
    clone: Path,
    argv: Sequence[str],
    env: Mapping[str, str],
    shown: Iterable[Path],
    token: str,
) -> tuple[bytes, str]:
    """Run a program in `clone`, which is shown in the workspace's place. Return its output and its errors.

    It has no network, sees no other process, and nothing that it writes is kept.
    """
    root, path = repo.worktree or clone, [Path(entry) for entry in search_path(repo, ())]
    ignored = [root / name for name in ignored_paths(root)] if repo.worktree else []
    installed = list(filter(is_environment, ignored))  # No other ignored file is shown.
    private = _private_places(repo)
    programs = [*path, Path(sys.executable).parent, *(place / "bin" for place in installed)]
    tools = [*map(Path, f"{_SYSTEM} {_PROGRAMS}".split()), *_with_libraries(programs, private), *shown]
    words: list[str | Path] = [shutil.which("bwrap") or "bwrap", *_ISOLATION.split(), "--dir", _HOME]
    # Outer places first, so that a tool inside a private place is shown, and a private place inside a tool is not.
    places = {place: "hide" for place in private if place.is_dir()} | {root: "clone"}
    places |= {place: "show" for place in (*tools, *installed) if place.exists()}
    for place in sorted(places):
        if places[place] == "hide":
            words += ["--tmpfs", place]
        elif places[place] == "clone":
            words += ["--overlay-src", clone, "--tmp-overlay", place]
        else:
            words += ["--ro-bind", place, place]
    for source, place in object_mounts(repo).items():
        words += ["--ro-bind", source, place]
    for script in _files_with(token, {*path, *map(Path, _PROGRAMS.split())}.intersection(tools)):
        words += ["--ro-bind", os.devnull, script]
    words += ["--chdir", root, "--", *argv]
    own = {"HOME": _HOME, "LANG": "C.UTF-8", "PATH": os.pathsep.join(map(str, path))}
    own |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": str(root / ".git/personal")}
    with traced("run in the sandbox for forks"):
        done = subprocess.run(words, env={**own, **env}, stdin=subprocess.DEVNULL, capture_output=True)
    return done.stdout, done.stderr.decode(errors="replace").strip()


def _private_places(repo: Repository) -> list[Path]:
    """Return the places where logins, git's credentials and the logs of earlier runs may be."""
    named = [os.environ.get(name) for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "GH_CONFIG_DIR")]
    places = [Path.home(), Path.home() / ".local/share", Path("/usr/local/etc"), repo.cache_root, *repo.roots]
    if repo.common_dir.parent != repo.worktree:  # Else the clone's own lies over it.
        places.append(repo.common_dir)
    return [place.resolve() for place in (*places, *map(Path, filter(None, named)))]


def _with_libraries(directories: Iterable[Path], private: Sequence[Path]) -> Iterator[Path]:
    """Yield these directories of programs and what the programs need, unless that holds a private place."""
    for directory in directories:
        for place in parts_of_installation(directory):
            if not any(secret.is_relative_to(place.resolve()) for secret in private):
                yield place


def _files_with(token: str, directories: Iterable[Path]) -> Iterator[Path]:
    """Yield the small files that hold the token, such as the script that cron runs."""
    for directory in directories:
        for name in os.listdir(directory) if directory.is_dir() else ():
            file = directory / name
            with suppress(OSError):
                is_small = not file.is_symlink() and file.is_file() and file.stat().st_size < _LARGEST_SCRIPT
                if is_small and token.encode() in file.read_bytes():
                    yield file
