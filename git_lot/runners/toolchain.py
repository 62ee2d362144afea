"""What an ecosystem does around each run in a kept checkout, so that earlier builds can't change a verdict.

A build tool knows only the inputs that it was told of. So a toolchain keeps only the products whose every input
is known, and removes the rest before the run.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from git_lot.repo.checkout import Checkout
from git_lot.rules.contract import Gate
from git_lot.rules.ids import TreeId
from git_lot.rules.reports import Footprint
from git_lot.rules.trees import Change, Tree
from git_lot.runners.ecosystems import parts
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import join, text, upwards
from git_lot.runners.reads.files import Inputs, Reads, Seen
from git_lot.runners.reads.known_programs import PLAIN
from git_lot.runners.runner import Feature
from git_lot.runners.suite import Suite

_MAKEFILES = ("Makefile", "makefile", "GNUmakefile", "CMakeLists.txt", "meson.build", "build.ninja")
_PLACE_OUTSIDE = r"(?<![\w.)}])/(?!dev/|bin/|usr/)\w|\.\./|~/|HOME"


class RunStart(NamedTuple):
    """A checkout that has just been brought to the tree of a run."""

    checkout: Checkout
    tree: Tree
    tree_id: TreeId
    setting: str  # a digest of the run's variables, compilers, borrowed files and `outside`
    outside: dict[str, str]  # the states of the folders beside the repository that the tree names
    # The tree's changes since the last clean run. None if there was none, or a link or the setting has changed.
    changes: list[Change] | None
    still_holds: Callable[[Mapping[str, str]], bool]  # whether things outside the tree are in these states

    @property
    def edited_files(self) -> list[str] | None:
        """The files whose content has changed since the last run, or None if anything else has."""
        changes = self.changes
        if changes is None or not all(old and new and old.mode == new.mode for _, old, new in changes):
            return None
        return [change.path for change in changes]

    def own_folder(self, path: str) -> Path | None:
        """Return a build folder's place, or None if it is tracked or lies behind a link."""
        folder = self.checkout.root.resolve() / path
        return None if self.tree.entry(path) or folder.parent.resolve() != folder.parent else folder


class RunEnd(NamedTuple):
    """A run that was not killed, altered no tracked file and called no server."""

    exit_code: int
    has_passed: bool
    footprint: Footprint
    reads: Reads | None  # these two include what was inherited
    outside: dict[str, str]


class Toolchain:
    """Does nothing. An ecosystem's `toolchain.py` overrides what it needs, and names its class `TOOLCHAIN`."""

    # Set by `__init__`:
    kept_folders: tuple[str, ...] = ()  # untracked ones, that stay from run to run
    keeps_products = False  # a rewritten file must be newer than what is in those
    keeps_bytecode = False
    counts_whole_seconds = False  # it misses an edit in the second in which the last run ended
    checkout_key: object = ()  # gates share a checkout only if this is equal
    advice_caches: tuple[str, ...] = ()  # patterns for caches in $TMPDIR that may be stale
    # Set for each run:
    hides_reads = False  # a cache keeps the run from reading files that it depends on
    inherited: Inputs | None = None  # those of the runs that filled a cache which this run uses

    def __init__(self, gate: Gate, suite: Suite) -> None:
        self.gate, self.suite = gate, suite

    def builds_outside(self) -> bool | None:
        """Return True if it may keep products outside the checkout, False if it never does, None if it can't say."""
        return None

    def prepare(self, start: RunStart, launch: Launch) -> None:
        """Remove the products that may not fit this tree, and set the variables for a build."""

    def observe_reads(self, start: RunStart, launch: Launch) -> None:
        """Make its programs tell what they read, just before the run."""

    def add_reads(self, launch: Launch, programs: set[str], seen: Seen) -> None:
        """Add what they told, if any of them is among the programs that ran. May raise `Unobserved`."""

    def keep(self, end: RunEnd) -> None:
        """Keep its caches for the next run."""

    def hidden_programs(self, env: Mapping[str, str]) -> Iterable[Path]:
        """Return the files that can change a program while its entry on PATH stays the same."""
        return ()


def toolchains_for(gate: Gate, suite: Suite) -> list[Toolchain]:
    return [module.TOOLCHAIN(gate, suite) for module in parts("toolchain")]


def may_build_outside(toolchains: list[Toolchain], gate: Gate, suite: Suite, tree: Tree) -> bool:
    """Return True if the gate may keep products of its own outside the checkout, and go by file times."""
    for toolchain in toolchains:
        if (answer := toolchain.builds_outside()) is not None:
            return answer
    if gate.build or gate.argv[0] in PLAIN:
        return bool(gate.build)
    makefiles = "".join(text(tree, join(at, name)) for at in upwards(gate.cwd) for name in _MAKEFILES)
    if {"tap", "junit"}.issuperset(suite.runners) and not suite.linters:
        return bool(makefiles)
    # New times would cost these gates their bytecode and the like, so it takes more.
    scripts = "".join(script for calls in suite.calls for call in calls for script in call.via)
    return bool(makefiles and scripts and re.search(_PLACE_OUTSIDE, makefiles + scripts))


def can_know_reads(gate: Gate, suite: Suite) -> bool:
    """Return False if no run of this gate could stand for another tree."""
    if gate.strict or (suite.runners and not suite.all_runners_have(Feature.READS_ARE_KNOWN)):
        return False
    if suite.runners or suite.linters or suite.observed_only:
        return True
    return "/" not in gate.argv[0] and gate.argv[0] not in (*PLAIN, "git")
