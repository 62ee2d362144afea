"""Removing, before each run, what earlier runs built and may not fit this tree.

A build tool knows only the inputs that it was told of, so the project's own code is built anew. What stays is
the builds of cargo's dependencies, and the objects and bytecode of files whose every input is known.
"""

import json
import re
import shutil
import time
from contextlib import suppress

from git_lot.gates.commands import identity
from git_lot.gates.job import Job
from git_lot.repo.checkout import Checkout
from git_lot.repo.files import content_of, remove, write_whole
from git_lot.repo.sweep import BYTECODE
from git_lot.rules.digests import digest
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import LotError
from git_lot.rules.trees import LINK
from git_lot.runners import cargo_target, cmake_objects
from git_lot.runners.manifests import join, text, upwards

# Config, a conftest or a package's import hook can change how other modules are compiled.
_PLAIN_MODULE = r"(.*/)?(?!conftest\.|__init__\.|\w+customize\.)[^/]*\.py"
_MAKEFILES = ("Makefile", "makefile", "GNUmakefile", "CMakeLists.txt", "meson.build", "build.ninja")
_PLACE_OUTSIDE = r"(?<![\w.)}])/(?!dev/|bin/|usr/)\w|\.\./|~/|HOME"


class BuildProducts:
    def __init__(self, checkout: Checkout) -> None:
        # Below `home`, which goes when the checkout is written anew.
        self._checkout, self._last_run = checkout, checkout.home / "last-run"
        self._this_run: list[str] = []  # its tree and setting

    def discard(self) -> None:
        """Make the next run start from nothing."""
        self._checkout.discard()

    def update_checkout(self, job: Job, base: TreeId) -> None:
        """Write the job's tree, with file times that make a build tool see each change."""
        if keeps_objects := cmake_objects.build_folder(job.gate):
            with suppress(OSError):  # Some tools, such as macOS's make, tell only whole seconds.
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
        if self._checkout.keeps_bytecode and not self._has_only_edits_of(_PLAIN_MODULE):
            for folder in list(root.rglob(BYTECODE)):
                if not tree.entry(str(folder.relative_to(root))):
                    remove(folder)
        remove(self._last_run)

    def note_clean_end(self) -> None:
        """Call after a run that was not killed and altered no file, so that the next one can build on it."""
        write_whole(self._last_run, json.dumps(self._this_run).encode())

    def _has_only_edits_of(self, pattern: str) -> bool:
        """Return True if all that has changed since the last run is the content of files with such paths."""
        tree, setting = self._this_run
        try:
            last_tree, last_setting = json.loads(content_of(self._last_run) or b"")
            changes = self._checkout.repo.objects.diff(last_tree, TreeId(tree))
        except (ValueError, TypeError, LotError):
            return False
        return last_setting == setting and all(
            old and new and old.mode == new.mode != LINK and re.fullmatch(pattern, path)
            for path, old, new in changes
        )

    def _may_build_outside(self, job: Job) -> bool:
        """Return True if the gate may keep products of its own outside the checkout, and go by file times."""
        if job.gate.build or "ctest" in job.suite.runners:
            return True
        tree = self._checkout.repo.objects.tree(job.tree)
        paths = (join(at, name) for at in upwards(job.gate.cwd) for name in _MAKEFILES)
        makefiles = "".join(text(tree, path) for path in paths)
        if {"tap", "junit"}.issuperset(job.suite.runners) and not job.suite.linters:
            return bool(makefiles)
        # New times would cost these gates their bytecode and the like, so it takes more.
        scripts = "".join(script for calls in job.suite.calls for call in calls for script in call.via)
        return bool(makefiles and scripts and re.search(_PLACE_OUTSIDE, makefiles + scripts))
