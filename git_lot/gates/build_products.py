"""What a gate's `build` commands made, kept for the next build in the same checkout.

Products lie beside the checkout and are moved in only for a run, so that cleaning it need not skip them.
A build tool notices newer sources and little else, so on any other difference the build starts from nothing.
"""

import json
import os
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from git_lot.gates.environments.scanning import STARTUP_FILE, TOOL_CACHES
from git_lot.gates.job import Job
from git_lot.repo.changed_files import find_changed
from git_lot.repo.checkout import Checkout
from git_lot.repo.files import parents_of, remove, stamp, write_whole
from git_lot.repo.sweep import BYTECODE
from git_lot.rules.problems import LotError
from git_lot.rules.trees import FILE, Change

# Files that say what is built: after an edit, an old product may be one that is no longer made.
_RECIPES = re.compile(
    r"(?i)(^|/)(\w*makefile|justfile|rakefile|taskfile\.\w+|cmakelists\.txt|configure\.ac|meson\.build|pom\.xml"
    r"|(build|setup|gulpfile)\.\w+|[\w.-]+\.config\.\w+|[tj]sconfig[\w.-]*|(package|turbo|nx)\.json|\.babelrc"
    r"|[^/]+\.(am|bash|cmake|gradle|kts|mk|ninja|sh|toml))$"
)
_Listing = dict[str, tuple[int, ...]]


class BuildProducts:
    def __init__(self, checkout: Checkout) -> None:
        # Below `home`, which goes when the checkout is written anew.
        self._checkout, self._store = checkout, checkout.home / "built"
        self._record, self._begun = self._store / "record", self._store / "begun"
        self._others: set[str] = set()  # untracked paths that are not the build's
        self._products: list[str] = []
        self._listing: _Listing | None = None  # after a build that can be kept

    def discard(self) -> None:
        remove(self._store)

    def wait_for_next_second(self) -> None:
        """Call before sources are rewritten. Some tools, such as macOS's make, tell only whole seconds."""
        with suppress(OSError):
            left = int(self._store.joinpath("ended").stat().st_mtime) + 1.01 - time.time()
            time.sleep(min(max(left, 0), 1.01))

    def move_in(self, job: Job, setting: str) -> None:
        """`setting` changes with all but the tree that a build depends on."""
        root = self._checkout.root
        self._others = set(self._checkout.untracked())
        for number, path in enumerate(self._usable(job, setting)):
            (self._store / str(number)).rename(root / path)
        self.discard()
        self._store.mkdir()
        stamp(self._begun)

    def note_end_of_build(self, mount_points: Iterable[Path], overlays: Path) -> None:
        """`overlays` holds what was written to borrowed directories in the sandbox."""
        root = self._checkout.root
        if not self._has_written_to(
            [*(root / path for path in self._without_caches(self._others)), overlays]
        ):
            mounted = {str(path) for path in mount_points}
            made = set(self._checkout.untracked()) - self._others - mounted - parents_of(mounted)
            self._products = self._without_caches(made)
            self._listing = self._list()
        stamp(self._store / "ended")

    def move_out(self, job: Job, setting: str) -> None:
        """Keep them without what the gate has added, unless it has changed any."""
        root, now = self._checkout.root, self._list()
        if self._listing is None or not self._listing.items() <= now.items():
            return
        if any((root / path).parent.resolve() != (root / path).parent for path in self._products):
            return
        for added in sorted(now.keys() - self._listing.keys()):
            remove(Path(added))
        for number, path in enumerate(self._products):
            (root / path).rename(self._store / str(number))
        write_whole(self._record, json.dumps([job.tree, setting, self._products]).encode())

    def _usable(self, job: Job, setting: str) -> list[str]:
        try:
            tree, last_setting, products = json.loads(self._record.read_bytes())
            changes = self._checkout.repo.objects.diff(tree, job.tree)
        except (OSError, ValueError, TypeError, LotError):
            return []
        if last_setting != setting or not all(_is_noticed_by_build(job, change) for change in changes):
            return []
        for number, path in enumerate(products):
            place = self._checkout.root / path
            if (
                os.path.lexists(place)
                or not place.parent.is_dir()
                or not os.path.lexists(self._store / str(number))
            ):
                return []
        return list(products)

    def _without_caches(self, paths: Iterable[str]) -> list[str]:
        return sorted(path for path in paths if path not in self._checkout.caches and BYTECODE not in path)

    def _has_written_to(self, borrowed: Sequence[Path]) -> bool:
        """That part of a build is not kept, so the rest must not tell the next build that it is done."""
        skipped = [BYTECODE, STARTUP_FILE, *(name for names in TOOL_CACHES.values() for name in names)]
        try:
            changed = find_changed(self._checkout.root, self._begun, [list(map(str, borrowed))], skipped)
        except OSError:
            return True
        return not all(map(os.path.isdir, changed))

    def _list(self) -> _Listing:
        listing: _Listing = {}
        paths = [f"{self._checkout.root}/{path}" for path in self._products]
        for path in paths:
            with suppress(OSError):
                status = os.lstat(path)
                if os.path.isdir(path) and not os.path.islink(path):
                    listing[path] = (status.st_mode,)
                    paths += [f"{path}/{name}" for name in os.listdir(path)]
                else:
                    listing[path] = (status.st_ino, status.st_size, status.st_ctime_ns)
        return listing


def _is_noticed_by_build(job: Job, change: Change) -> bool:
    """Whether it is a new or edited source, and no removal, link, script or recipe."""
    if change.new is None or change.new.mode != FILE or (change.old and change.old.mode != FILE):
        return False
    name = change.path.rpartition("/")[2]
    is_named = any(os.path.basename(word) == name for argv in job.gate.build_commands for word in argv[:3])
    return not is_named and not _RECIPES.search(change.path)
