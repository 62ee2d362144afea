"""What lies around a checkout while it is in use.

The cache's path is long and mostly hidden, so for a run the checkout moves to a short, visible one:

    ~/lot-1a2b3c/p/NAME     the checkout, under the repository's name
    ~/lot-1a2b3c/p/OTHER    a link to each folder beside the repository; one level up likewise
    ~/lot-1a2b3c/tmp        the gate's temporary folder
"""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from git_lot.repo.files import remove
from git_lot.repo.repository import Repository
from git_lot.rules.digests import digest
from git_lot.runners.environments.tools import is_searched_upwards

_PARENT, _TEMPORARY, _OWNER = "p", "tmp", ".slot"
_SHORT = 20  # characters of a path


class Surroundings(NamedTuple):
    top: Path
    root: Path  # of the checkout

    @property
    def temporary(self) -> Path:
        return self.top / _TEMPORARY

    def empty_temporary(self) -> None:
        _make_directory(self.temporary)
        for path in self.temporary.iterdir():
            remove(path)


def project_name(repo: Repository) -> str:
    """Return the name of the main worktree's folder, or of a bare repository."""
    return repo.roots[-1].name if repo.roots else repo.common_dir.name.removesuffix(".git")


@contextmanager
def moved_out(repo: Repository, slot: Path, *, with_links: bool) -> Iterator[Surroundings]:
    """Move the checkout of this slot's directory out of the cache, and back afterwards."""
    name, resting = project_name(repo).lstrip(".") or "tree", slot / "around"
    top = _own_place(repo, slot)
    _put_back(top, slot, name)  # A killed command leaves it there.
    _make_directory(resting)
    _make_directory(resting / _PARENT)
    _link_neighbours(resting, slot, name, repo.roots if with_links else [])
    with suppress(FileNotFoundError):
        (slot / "tree").rename(resting / _PARENT / name)
    try:
        resting.rename(top)
    except OSError:  # The place is read-only, or another mount of the same file system.
        top = resting
    try:
        yield Surroundings(top, top / _PARENT / name)
    finally:
        _put_back(top, slot, name)


def remove_abandoned(repo: Repository) -> None:
    """Remove what killed commands left outside the cache, once its slot is gone."""
    for top in _visible_home(repo).glob("lot-*"):
        slot = _target(top / _OWNER)
        if slot and slot.parent.name == "checkouts" and not slot.exists():
            remove(top)


def _visible_home(repo: Repository) -> Path:
    """Return the nearest directory around the cache that is visible and short, or else the shortest visible one.

    It must be the user's own: tools read config from parent folders, and in /tmp anyone could put some.
    """
    device, found = repo.cache.stat().st_dev, repo.cache
    for directory in repo.cache.parents[1:-1]:
        status = directory.stat()
        if status.st_dev != device or status.st_uid != os.getuid() or status.st_mode & 0o002:
            break
        if "/." not in str(directory) and os.access(directory, os.W_OK):
            found = directory
            if len(str(directory)) <= _SHORT:
                break
    return found


def _own_place(repo: Repository, slot: Path) -> Path:
    """Return where the slot moves to. It is the same from run to run, since build products hold their path."""
    home, letters = _visible_home(repo), digest(str(slot))
    places = (home / f"lot-{letters[:length]}" for length in range(6, len(letters)))
    return next(place for place in places if not os.path.lexists(place) or _target(place / _OWNER) == slot)


def _put_back(top: Path, slot: Path, name: str) -> None:
    if not os.path.lexists(top):
        return
    root, resting = top / _PARENT / name, slot / "around"
    try:
        # A gate may have left a link to the user's own files in its place.
        if root.is_dir() and root.resolve() == root:
            remove(slot / "tree")
            root.rename(slot / "tree")
        if top != resting:
            remove(resting)
            top.rename(resting)
    except OSError:  # The cache was deleted meanwhile.
        remove(top)


def _link_neighbours(top: Path, slot: Path, name: str, worktrees: list[Path]) -> None:
    beside = _folders_in(worktree.parent for worktree in worktrees)
    beside |= {worktree.name: Path(name) for worktree in worktrees}
    beside.pop(name, None)
    _set_links(top / _PARENT, beside, ())
    above = _folders_in(worktree.parent.parent for worktree in worktrees)
    above |= {worktree.parent.name: Path(_PARENT) for worktree in worktrees if worktree.parent.name}
    _set_links(top, above | {_OWNER: slot}, (_PARENT, _TEMPORARY))


def _folders_in(directories: Iterable[Path]) -> dict[str, Path]:
    """Return the folders in these directories by name, but for those that would steer tools. The first wins."""
    found: dict[str, Path] = {}
    for directory in dict.fromkeys(directories):
        with suppress(OSError), os.scandir(directory) as entries:
            for entry in entries:
                if not is_searched_upwards(entry.name) and os.path.isdir(entry):
                    found.setdefault(entry.name, Path(entry))
    return found


def _set_links(directory: Path, links: dict[str, Path], kept: Collection[str]) -> None:
    """Leave only these links in the directory, and the `kept` entries."""
    missing = {name: target for name, target in links.items() if name not in kept}
    for path in directory.iterdir():
        if path.name in missing and _target(path) == missing[path.name]:
            del missing[path.name]
        elif path.name not in kept:
            remove(path)
    for name, target in missing.items():
        (directory / name).symlink_to(target)


def _target(link: Path) -> Path | None:
    try:
        return link.readlink()
    except OSError:
        return None


def _make_directory(path: Path) -> None:
    """Make a private directory, whatever a gate has left there."""
    if path.is_symlink() or not path.is_dir():
        remove(path)
        path.mkdir()
    path.chmod(0o700)
