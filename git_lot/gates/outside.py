"""The states of what lies outside a run's tree, and the folders there that a tree names."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from stat import S_ISDIR

from git_lot.gates import servers
from git_lot.gates.job import Job
from git_lot.repo.checkout_repository import history_digest
from git_lot.repo.repository import Repository
from git_lot.repo.tracing import traced
from git_lot.rules.digests import digest
from git_lot.rules.trees import EMPTY_TREE
from git_lot.runners.environments.borrowed import Borrowed, Kind
from git_lot.runners.environments.files import names_in
from git_lot.runners.environments.scanning import Scanner
from git_lot.runners.reads.named_paths import SOURCE_BYTES, named_by_file, named_by_tree

BASE, PLACE, SERVER = "base", "place of the worktree", "server "  # names of states; the last is only a prefix
ABSENT = "absent"  # the state of a server's address at which nothing listens
UNKNOWN = "unknown"  # equal to no state
_MOST_ENTRIES = 300
_SYSTEM = ("/bin/", "/dev/", "/etc/", "/lib/", "/proc/", "/run/", "/sys/", "/usr/bin/", "/usr/lib/")


def state_for(repo: Repository, job: Job, name: str) -> str:
    """Return the state of the job's `BASE`, of the worktrees' `PLACE`, or of anything that `state_of` takes."""
    if name == BASE:
        return history_digest(repo, job.history)
    if name == PLACE:
        return digest(sorted({str(root.parent) for root in repo.roots}))
    return state_of(repo, name)


def state_of(repo: Repository, name: str) -> str:
    """Return a text that changes with a file, anything in a folder, the entries of `FOLDER/*`, or a server."""
    if name.startswith(SERVER):
        return "" if servers.in_use([name.removeprefix(SERVER)]) else ABSENT
    if name.endswith("/*"):
        return digest([(path, _status(path)) for path in _entries(name[:-1])])
    if not os.path.isdir(name):
        return str(_status(name))
    try:
        return digest(Scanner(repo.cache).state(Borrowed(Kind.NAMED, name)))
    except OSError:
        return "unreadable"


def is_neighbour(repo: Repository, name: str) -> bool:
    """Return True for a path that a run may have reached by `..`, so that another worktree would reach another."""
    for root in repo.roots:
        around = root.parent.parent if len(root.parents) > 2 else root.parent
        if name.startswith(f"{around}/".replace("//", "/")) and "/." not in name.removeprefix(str(around)):
            return True
    return False


def change_of(name: str) -> str:
    """Say what has happened to the thing whose state is no longer the same."""
    if name in (BASE, PLACE):
        return f"the {name} changed"
    if name.startswith(SERVER):
        return f"there is now a server at '{name.removeprefix(SERVER)}'"
    if name.endswith("/*"):
        name = max(_entries(name[:-1]), key=changed_at)
    return f"'{name}' changed"


def _entries(folder: str) -> list[str]:
    """Return the paths whose status stands for the folder."""
    names = names_in(Path(folder))
    # A large one is the system's. Its files are replaced by renaming, which changes the folder itself.
    return [folder + name for name in names] if 0 < len(names) <= _MOST_ENTRIES else [folder]


def _status(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ()
    # Installers link one file into many places, and each new link gives it a new change time.
    is_shared = status.st_nlink > 1 and not S_ISDIR(status.st_mode)
    return status.st_ino, status.st_size, status.st_mtime_ns, 0 if is_shared else status.st_ctime_ns


def changed_at(path: str) -> int:
    """Return the file's change time, or 0 if there is no such file."""
    return max(_status(path)[2:], default=0)


@traced("look at the folders beside the repository")
def named_states(repo: Repository, job: Job) -> dict[str, str]:
    """Return the states of the folders that the tree or the gate's commands name, and that these name in turn."""
    lines = ((*own.values(), *argv) for own, argv in job.commands)
    commands = "\n".join(" ".join(f'"{word}"' for word in words) for words in lines)
    script = f"{job.gate.cwd}/gate.sh".lstrip("/")
    named = named_by_file(repo.objects.tree(job.tree), script, os.fsencode(commands))
    named |= named_by_tree(repo, job.tree, job.gate.inputs)
    waiting = [path for root in repo.roots for path in _existing(root, named)]
    seen, folders = set(), set()
    for path in waiting:
        if path not in seen and (folder := _folder_around(repo, path)):
            seen.add(path)
            folders.add(str(folder))
            waiting += _existing(path, _named_at_top(repo, path))
    return {folder: state_of(repo, folder) for folder in sorted(folders)}


def _existing(directory: Path, named: Iterable[str]) -> Iterator[Path]:
    """Yield each of these paths, counted from the directory, as far as it exists."""
    names_above = cache(lambda steps: set(names_in(Path(os.path.normpath(directory / ("../" * steps))))))
    for name in named:
        if name.startswith("/"):
            yield Path(name)
            continue
        parts = name.split("/")
        steps = next((index for index, part in enumerate(parts) if part != ".."), 0)
        if "*" not in parts[steps] and parts[steps] not in names_above(steps):
            continue  # Most are no paths at all.
        if "*" in name:
            for match in glob.glob(name, root_dir=directory):
                yield Path(os.path.normpath(directory / match))
        else:
            path = os.path.normpath(f"{directory}/{name}")
            while not os.path.exists(path):
                path = os.path.dirname(path)
            if not f"{directory}/".startswith(f"{path}/"):
                yield Path(path)


def _folder_around(repo: Repository, path: Path) -> Path | None:
    """Return the project that holds the path, since one file leads to others. None for ours and the system's."""
    if f"{path}/".startswith(_SYSTEM) or any(map(path.is_relative_to, repo.roots)):
        return None
    # What holds one of these is no project, and changes all the time.
    busy = (*repo.roots, repo.cache, Path.home(), Path("/tmp"), Path("/var/tmp"), Path("/usr/lib"))
    around = (*reversed(path.parents), path)
    return next((folder for folder in around if not any(item.is_relative_to(folder) for item in busy)), None)


def _named_at_top(repo: Repository, directory: Path) -> set[str]:
    """Return the paths named by the files directly in it, such as a manifest with path dependencies."""
    named: set[str] = set()
    with suppress(OSError):
        for file in directory.iterdir():
            if file.is_file() and file.stat().st_size < SOURCE_BYTES and os.access(file, os.R_OK):
                named |= named_by_file(repo.objects.tree(EMPTY_TREE), file.name, file.read_bytes())
    return named
