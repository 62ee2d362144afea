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

_ISOLATION = """
    --unshare-all --unshare-user --disable-userns --cap-drop ALL --new-session --die-with-parent
    --proc /proc --dev /dev --tmpfs /tmp
"""
_SYSTEM = "/usr /lib /lib32 /lib64 /etc/alternatives /etc/ld.so.cache /etc/passwd /etc/group /etc/hosts"
_PROGRAMS = "/bin /sbin /usr/bin /usr/sbin /usr/local/bin /usr/local/sbin"
_BESIDE_PROGRAMS = "lib lib64 libexec include versions pyvenv.cfg"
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
    """Run a program in `clone`, which is shown in the workspace's place. Gives its output and its errors.

    It has no network, sees no other process, and nothing that it writes is kept.
    """
    root, path = repo.worktree or clone, [Path(entry) for entry in search_path(repo, ())]
    installed = list(_installed_dependencies(repo))
    private = _private_places(repo)
    programs = [*path, Path(sys.executable).parent, *(place / "bin" for place in installed)]
    tools = [*map(Path, f"{_SYSTEM} {_PROGRAMS}".split()), *_toolchains(programs, private), *shown]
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
    for script in _files_with(
        token, [place for place in (*path, *map(Path, _PROGRAMS.split())) if place in tools]
    ):
        words += ["--ro-bind", os.devnull, script]
    own = {"HOME": _HOME, "LANG": "C.UTF-8", "PATH": os.pathsep.join(map(str, path))}
    own |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": str(root / ".git/personal")}
    with traced("run in the sandbox for forks"):
        done = subprocess.run(
            [*words, "--chdir", root, "--", *argv],
            env={**own, **env},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
    return done.stdout, done.stderr.decode(errors="replace").strip()


def _private_places(repo: Repository) -> list[Path]:
    """Where logins, git's credentials and the logs of earlier runs may be."""
    named = [os.environ.get(name) for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "GH_CONFIG_DIR")]
    places = [Path.home(), Path.home() / ".local/share", Path("/usr/local/etc"), repo.cache_root, *repo.roots]
    if repo.common_dir.parent != repo.worktree:  # Else the clone's own lies over it.
        places.append(repo.common_dir)
    return [place.resolve() for place in (*places, *map(Path, filter(None, named)))]


def _installed_dependencies(repo: Repository) -> Iterator[Path]:
    """The workspace's virtualenvs and `node_modules`, and no other ignored file."""
    for name in ignored_paths(repo.worktree) if repo.worktree else ():
        place = repo.workspace / name
        if place.name == "node_modules" or (place / "pyvenv.cfg").is_file():
            yield place


def _toolchains(directories: Iterable[Path], private: Sequence[Path]) -> Iterator[Path]:
    """The directories of programs, each with the libraries beside it, and those of a virtualenv's own Python."""
    for directory in directories:
        python = directory / "python"
        linked = [directory / python.readlink(), python.resolve()] if python.is_symlink() else []
        for programs in {directory, *(Path(os.path.normpath(link)).parent for link in linked)}:
            beside = [programs.parent / name for name in _BESIDE_PROGRAMS.split()]
            for place in (programs, *beside):
                if not any(secret.is_relative_to(place.resolve()) for secret in private):
                    yield place


def _files_with(token: str, directories: Iterable[Path]) -> Iterator[Path]:
    """Such as the script that cron runs, which sets the token."""
    for directory in set(directories):
        for name in os.listdir(directory) if directory.is_dir() else ():
            file = directory / name
            with suppress(OSError):
                is_small = not file.is_symlink() and file.is_file() and file.stat().st_size < _LARGEST_SCRIPT
                if is_small and token.encode() in file.read_bytes():
                    yield file
