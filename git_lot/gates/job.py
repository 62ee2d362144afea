"""One run that is asked of the engine."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from git_lot.repo.checkout_repository import History
from git_lot.rules.contract import CommandLine, Gate
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.reports import Case, Run, Task
from git_lot.rules.results import On
from git_lot.runners.suite import Suite

# Called several times a second while a gate runs, with the tests that have ended since.
# True asks the runner to stop before its next test, which one that has no switch for that ignores.
Listener = Callable[[Sequence[Case]], bool]


class Job(Struct, frozen=True, kw_only=True):
    name: str
    gate: Gate
    suite: Suite
    on: On
    tree: TreeId  # already cut down to the gate's inputs
    base_tree: TreeId
    parent: CommitId | None  # the commit whose history the gate sees
    borrow: tuple[str, ...]  # the contract's patterns
    is_workspace: bool  # whether the workspace's own dependencies are known to suit the tree
    task: Task = Task()
    # These two change how a run goes, and not what a passing one shows, so they are no part of its key.
    stops_at_failure: bool = False  # by the runner's own switch, where it has one
    may_overlap: bool = False  # with other runs of the gate, on the user's word
    keeps_failure: bool = False  # whether a run with failing tests may be reused, if it reached its end
    cut_base_tree: TreeId | None = None  # for a gate with `inputs`
    target: str = ""  # as `main` or `origin/main`; empty for the repository's default branch

    @property
    def history(self) -> History:
        return History(self.parent, self.cut_base_tree or self.base_tree, self.target)

    @property
    def commands(self) -> tuple[CommandLine, ...]:
        """Return the gate's build commands, and then its own."""
        return (*self.gate.builds, CommandLine.of(self.gate.run))

    def is_passed_by(self, run: Run) -> bool:
        # The exit status says little of a run that has only some of the tests.
        return run.has_no_failure if self.task.only or self.task.lists_only else run.succeeded
