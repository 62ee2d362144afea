"""Removing, before each run, what earlier runs built and may not fit this tree.

A build tool knows only the inputs that it was told of, so the project's own code is built anew. What stays is
the builds of cargo's dependencies, and the objects, bytecode and mypy cache of files whose every input is known.
"""

import json
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from git_lot.gates.commands import identity
from git_lot.gates.job import Job
from git_lot.gates.outside import state_of
from git_lot.gates.reads.known_programs import PLAIN
from git_lot.repo.access_times import can_tell_reads
from git_lot.repo.checkout import Checkout
from git_lot.repo.files import content_of, remove, write_whole
from git_lot.repo.sweep import BYTECODE
from git_lot.rules.digests import digest
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import LotError
from git_lot.rules.trees import LINK, Change
from git_lot.runners import cargo_target, cmake_objects
from git_lot.runners.manifests import join, text, upwards
from git_lot.runners.runner import runner_named

# Config, a conftest or a package's import hook can change how other modules are compiled.
_KEEPS_BYTECODE = r"(.*/)?(?!conftest\.|__init__\.|\w+customize\.)[^/]*\.(py|md|rst)"
_MAKEFILES = ("Makefile", "makefile", "GNUmakefile", "CMakeLists.txt", "meson.build", "build.ninja")
_PLACE_OUTSIDE = r"(?<![\w.)}])/(?!dev/|bin/|usr/)\w|\.\./|~/|HOME"


class BuildProducts:
    def __init__(self, checkout: Checkout, scratch: Path) -> None:
        # Below `home`, which goes when the checkout is written anew.
        self._checkout, self._last_run = checkout, checkout.home / "last-run"
        self._this_run: list[str] = []  # its tree and setting
        # A run has mypy's cache in its scratch folder, where `git_lot_linters.py` points mypy.
        self._kept_cache, self._lent_cache = checkout.home / "mypy", scratch / "mypy"
        # What the runs that filled that cache have read. This run depends on it too, and may not open it.
        self.cached_files: set[str] = set()
        self.cached_outside: dict[str, str] = {}

    def discard(self) -> None:
        """Make the next run start from nothing."""
        self._checkout.discard()

    def update_checkout(self, job: Job, base: TreeId) -> None:
        """Write the job's tree, with file times that make a build tool see each change."""
        keeps_objects = cmake_objects.build_folder(job.gate)
        if keeps_objects or job.suite.keeps_mypy_cache:
            with suppress(OSError):  # mypy and macOS's make tell only whole seconds.
                time.sleep(min(max(int(self._last_run.stat().st_mtime) + 1.01 - time.time(), 0), 1.01))
        self._checkout.update(job.tree, base, renews_times=not keeps_objects and self._may_build_outside(job))

    def remove_outdated(self, job: Job, env: dict[str, str], borrowed: str, outside: dict[str, str]) -> None:
        """`borrowed` changes with the borrowed files, and `outside` with the folders beside the repository."""
        root, tree = self._checkout.root.resolve(), self._checkout.repo.objects.tree(job.tree)
        names = (env.get("CC", "cc"), env.get("CXX", "c++"))
        compilers = [identity(shutil.which(name, path=env["PATH"]) or "") for name in names]
        self._this_run = [job.tree, digest([env, borrowed, outside, compilers])]
        for path in self._checkout.caches:
            folder = root / path
            if tree.entry(path) or folder.parent.resolve() != folder.parent:
                continue
            if path != cmake_objects.build_folder(job.gate):
                record = self._checkout.home / f"dependencies-{digest(path)[:8]}"
                cargo_target.remove_own_builds(folder, root, tree, digest(outside), record)
            elif self._has_only_edits_of(cmake_objects.SOURCE):
                cmake_objects.remove_all_but_objects(folder)
            else:
                remove(folder)
        if self._checkout.keeps_bytecode and not self._bytecode_still_fits():
            for folder in list(root.rglob(BYTECODE)):
                if not tree.entry(str(folder.relative_to(root))):
                    remove(folder)
        if job.suite.keeps_mypy_cache:
            self._lend_mypy_cache()
        remove(self._last_run)

    @contextmanager
    def caches_for_advice(self, job: Job, temporary: Path) -> Iterator[None]:
        """Let a `--quick` run use the caches that the last one's runners left in this $TMPDIR."""
        kept, names = self._checkout.home / "advice", job.suite.runners if job.task.is_for_advice else ()
        patterns = [pattern for name in names if (pattern := runner_named(name).temporary_cache)]
        _move(patterns, kept, temporary)
        yield
        _move(patterns, temporary, kept)

    def note_clean_end(self) -> None:
        """Call after a run that was not killed and altered no file, so that the next one can build on it."""
        write_whole(self._last_run, json.dumps(self._this_run).encode())

    def keep_mypy_cache(self, outside: dict[str, str]) -> None:
        """Call after a clean end. It is not kept if mypy ran the tree's own code, whose effects it does not track."""
        if self._lent_cache.is_dir() and not (self._lent_cache / "ran-tree-code").exists():
            files = sorted(self.cached_files | self._checkout.read_files)
            write_whole(self._lent_cache / "inputs", json.dumps([files, outside]).encode())
            self._lent_cache.rename(self._kept_cache)

    def _lend_mypy_cache(self) -> None:
        """Give the run the kept cache if it fits, or else an empty one."""
        self.cached_files, self.cached_outside = set(), {}
        with suppress(ValueError, TypeError):
            files, outside = json.loads(content_of(self._kept_cache / "inputs") or b"")
            if self._has_only_module_edits_among(files, outside):
                self.cached_files, self.cached_outside = set(files), outside
                self._kept_cache.rename(self._lent_cache)
        remove(self._kept_cache)
        self._lent_cache.mkdir(exist_ok=True)

    def _has_only_module_edits_among(self, files: list[str], outside: dict[str, str]) -> bool:
        """Return True if all else that was read is unchanged. mypy misses some changes of its config."""
        checkout, edited = self._checkout, self._edited_files()
        if edited is None or any(state_of(checkout.repo, name) != state for name, state in outside.items()):
            return False
        others = {path for path in edited if not path.endswith((".py", ".pyi"))}
        return not others or (
            checkout.notes_reads and can_tell_reads(checkout.home) and others.isdisjoint(files)
        )

    def _has_only_edits_of(self, pattern: str) -> bool:
        """Return True if all that has changed since the last run is the content of files with such paths."""
        edited = self._edited_files()
        return edited is not None and all(re.fullmatch(pattern, path) for path in edited)

    def _bytecode_still_fits(self) -> bool:
        changes = self._changes()
        return changes is not None and all(re.fullmatch(_KEEPS_BYTECODE, item.path) for item in changes)

    def _edited_files(self) -> list[str] | None:
        """Return the files whose content has changed since the last run, or None if anything else has."""
        changes = self._changes()
        if changes is None or not all(old and new and old.mode == new.mode for _, old, new in changes):
            return None
        return [change.path for change in changes]

    def _changes(self) -> list[Change] | None:
        """Return the tree's changes since the last run, or None if a link or anything outside the tree has changed."""
        tree, setting = self._this_run
        try:
            last_tree, last_setting = json.loads(content_of(self._last_run) or b"")
            changes = self._checkout.repo.objects.diff(last_tree, TreeId(tree))
        except (ValueError, TypeError, LotError):
            return None
        has_link = any(entry and entry.mode == LINK for _, *entries in changes for entry in entries)
        return list(changes) if last_setting == setting and not has_link else None

    def _may_build_outside(self, job: Job) -> bool:
        """Return True if the gate may keep products of its own outside the checkout, and go by file times."""
        if job.gate.build or "ctest" in job.suite.runners:
            return True
        if job.gate.argv[0] in PLAIN:
            return False
        tree = self._checkout.repo.objects.tree(job.tree)
        paths = (join(at, name) for at in upwards(job.gate.cwd) for name in _MAKEFILES)
        makefiles = "".join(text(tree, path) for path in paths)
        if {"tap", "junit"}.issuperset(job.suite.runners) and not job.suite.linters:
            return bool(makefiles)
        # New times would cost these gates their bytecode and the like, so it takes more.
        scripts = "".join(script for calls in job.suite.calls for call in calls for script in call.via)
        return bool(makefiles and scripts and re.search(_PLACE_OUTSIDE, makefiles + scripts))


def _move(patterns: list[str], source: Path, target: Path) -> None:
    for path in (path for pattern in patterns for path in source.glob(pattern)):
        target.mkdir(exist_ok=True)
        shutil.move(path, target / path.name)
