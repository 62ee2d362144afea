"""A kept scan equals a fresh one, and a kept copy equals its source, whatever happened to either side."""

import itertools
import os
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from git_lot.repo.files import remove
from git_lot.runners.environments.borrowed import Borrowed, Kind
from git_lot.runners.environments.copies import DirectoryCopy
from git_lot.runners.environments.relocation import PathMap
from git_lot.runners.environments.scanning import scan_directory

PATHS = st.lists(st.sampled_from("abc"), min_size=1, max_size=3).map("/".join)
EDITS = st.tuples(st.booleans(), st.sampled_from(["write", "remove", "link", "chmod", "swap"]), PATHS, PATHS)
numbers = itertools.count(1000)


def edit(root, action, path, other):
    target, other = root / path, root / other
    are_apart = not target.is_relative_to(other) and not other.is_relative_to(target)
    if action in ("write", "link"):
        for parent in reversed(Path(path).parents):
            if not (root / parent).is_dir() or (root / parent).is_symlink():
                remove(root / parent)
                (root / parent).mkdir()
        if action == "link" or target.is_symlink() or not target.is_file():
            remove(target)
        if action == "link":
            target.symlink_to(f"nowhere{next(numbers)}")
        else:
            target.write_text(str(next(numbers)))
            os.utime(target, ns=(0, 0))
    elif action == "remove":
        remove(target)
    elif action == "chmod" and target.exists():
        target.chmod(target.stat().st_mode ^ 0o011)
    elif action == "swap" and target.exists() and other.exists() and are_apart:
        aside = target.rename(root.parent / "aside")
        other.rename(target)
        aside.rename(other)


def state(root):
    def content(path):
        return os.readlink(path) if path.is_symlink() else path.is_file() and path.read_text()

    return {path.relative_to(root): (path.lstat().st_mode, content(path)) for path in root.rglob("*")}


@settings(max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.lists(EDITS, max_size=4), min_size=2, max_size=5))
def test_scans_and_copies_follow_every_change(tmp_path, rounds):
    place = tmp_path / str(next(numbers))
    source, checkout = place / "worktree/deps", place / "checkout"
    source.mkdir(parents=True)
    checkout.mkdir()
    for path in ("a/a/a", "a/b/a", "b/a", "c"):
        edit(source, "write", path, path)

    for edits in rounds:
        kept = scan_directory(source, Kind.NAMED, place / "kept")
        assert kept.digest == scan_directory(source, Kind.NAMED, place / f"{next(numbers)}").digest
        copy = DirectoryCopy(
            Borrowed(Kind.NAMED, "deps", source.parent), place / "copies", checkout, checkout
        )
        copy.update(kept, PathMap({source.parent: checkout}))
        copy.move_in()
        assert state(checkout / "deps") == state(source)
        for by_the_gate, *change in edits:
            edit(checkout / "deps" if by_the_gate else source, *change)
        copy.move_out()
