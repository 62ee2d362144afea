"""What a command asks of the judge, and the jobs that follow from it."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from git_lot.gates.job import Job
from git_lot.judging.policy import Policy
from git_lot.rules.commits import Commit
from git_lot.rules.ids import TreeId
from git_lot.rules.receipts import Receipt
from git_lot.rules.reports import Task
from git_lot.rules.results import Judgement, On
from git_lot.scheduling.runs import Conditions
from git_lot.scheduling.scheduler import Scheduler

# Judges one gate, and adds what it finds to a judgement of that gate's own.
GateJudge = Callable[[Policy, Scheduler, Judgement], None]


class Request(Struct, frozen=True, kw_only=True):
    gates: Sequence[str] = ()  # all of them if empty
    on: On = "candidate"
    conditions: Conditions = Conditions()
    is_staged: bool = False
    is_quick: bool = False  # only the tests that the change can reach, as advice
    red_since: TreeId | None = None  # for a red stage: the tree that the test writer began with
    stubs: tuple[str, ...] = ()  # and the paths other than tests that may change
    sealed: tuple[Commit, Receipt] | None = None  # its results count if a verifier signed it
    survey: GateJudge | None = None  # finds what `revise` or `waive` must accept, in place of a verdict
    ignores_failures: bool = False  # every gate's command goes on after failed tests, as if they were waived


def work_job(
    policy: Policy, name: str, request: Request, target: str = "", *, has_waivers: bool = False
) -> Job:
    """Return the job for the gate's whole run on the tree that is judged."""
    return Job(
        name=name,
        gate=policy.gates[name],
        suite=policy.suites[name],
        on=request.on,
        tree=policy.as_seen_by(name, policy.tree),
        base_tree=policy.base_tree,
        parent=policy.base,
        borrow=policy.contract.borrow,
        # What is installed and built in the workspace may stem from edits that are not staged.
        is_workspace=request.conditions.is_workspace and not request.is_staged,
        task=Task(ignores_failures=has_waivers or request.ignores_failures),
        cut_base_tree=policy.as_seen_by(name, policy.base_tree),
        target=target or policy.contract.target or "",
    )
