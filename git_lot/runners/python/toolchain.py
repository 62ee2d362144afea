"""Keeps bytecode and mypy's cache while they fit the tree."""

import json
import re
from contextlib import suppress

from git_lot.repo.access_times import can_tell_reads
from git_lot.repo.files import content_of, remove, write_whole
from git_lot.repo.sweep import BYTECODE
from git_lot.rules.contract import Gate
from git_lot.runners.launch import Launch
from git_lot.runners.python import ECOSYSTEM
from git_lot.runners.reads.files import Inputs, Reads
from git_lot.runners.suite import Suite
from git_lot.runners.toolchain import RunEnd, RunStart, Toolchain

# Config, a conftest or a package's import hook can change how other modules are compiled.
_KEEPS_BYTECODE = r"(.*/)?(?!conftest\.|__init__\.|\w+customize\.)[^/]*\.(py|md|rst)"
_MYPY_STATUSES = (0, 1, 2)


class Python(Toolchain):
    def __init__(self, gate: Gate, suite: Suite) -> None:
        super().__init__(gate, suite)
        self.keeps_bytecode = not ECOSYSTEM.runners.keys().isdisjoint(suite.runners)
        scripts = ["\n".join(call.via) for _, call in suite.linters if call.program == "mypy"]
        uses_usual_cache = any(re.search(r"\s\.mypy_cache|--install-types", script) for script in scripts)
        self._keeps_cache = self.counts_whole_seconds = bool(scripts) and not uses_usual_cache
        if self.keeps_bytecode or self._keeps_cache:
            # An option such as `-W error` bears on bytecode.
            self.checkout_key = (gate.run, gate.env, self._keeps_cache and gate.cwd)

    def prepare(self, start: RunStart, launch: Launch) -> None:
        if self.keeps_bytecode:
            _remove_stale_bytecode(start)
        if self._keeps_cache:
            self._checkout, self._kept = start.checkout, start.checkout.home / "mypy"
            self._lent = launch.scratch / "mypy"  # where `git_lot_linters.py` points mypy
            self._lend_cache(start)

    def observe_reads(self, start: RunStart, launch: Launch) -> None:
        # Its cache goes by size and time, and a project may keep it outside the checkout.
        launch.env["RUFF_NO_CACHE"] = "true"

    def _lend_cache(self, start: RunStart) -> None:
        """Give the run the kept cache of mypy if it fits, or else an empty one."""
        self._cached_files: frozenset[str] = frozenset()
        self.inherited = None
        with suppress(ValueError, TypeError):
            files, outside = json.loads(content_of(self._kept / "inputs") or b"")
            if _has_only_module_edits_among(files, start) and start.still_holds(outside):
                self._cached_files = frozenset(files)
                self.inherited = Inputs(reads=Reads(self._cached_files, frozenset()), outside=outside)
                self._kept.rename(self._lent)
        remove(self._kept)
        self._lent.mkdir(exist_ok=True)

    def keep(self, end: RunEnd) -> None:
        if not (self._keeps_cache and end.exit_code in _MYPY_STATUSES and self._lent.is_dir()):
            return
        if not (self._lent / "ran-tree-code").exists():  # mypy does not track the effects of that.
            files = sorted(self._cached_files | self._checkout.read_files)
            write_whole(self._lent / "inputs", json.dumps([files, end.outside]).encode())
            self._lent.rename(self._kept)


def _remove_stale_bytecode(start: RunStart) -> None:
    if start.changes is None or not all(re.fullmatch(_KEEPS_BYTECODE, item.path) for item in start.changes):
        root = start.checkout.root.resolve()
        for folder in list(root.rglob(BYTECODE)):
            if not start.tree.entry(str(folder.relative_to(root))):
                remove(folder)


def _has_only_module_edits_among(files: list[str], start: RunStart) -> bool:
    """Return True if all else that mypy read is unchanged. It misses some changes of its config."""
    if start.edited_files is None:
        return False
    others = {path for path in start.edited_files if not path.endswith((".py", ".pyi"))}
    knows_reads = bool(others) and start.checkout.notes_reads and can_tell_reads(start.checkout.home)
    return not others or (knows_reads and others.isdisjoint(files))


TOOLCHAIN = Python
