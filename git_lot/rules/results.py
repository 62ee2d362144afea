"""What commands return, and `--json` prints. It holds digests and counts, never a gate's output."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.problems import LotError, Problem, Verdict, verdict_of
from git_lot.rules.receipts import FlakyTest, Receipt
from git_lot.rules.revisions import Approval, Revision, Waiver

On = Literal["candidate", "base", "replay", "landing"]
Expect = Literal["green", "red"]


def label(gate: str, on: str) -> str:
    return gate + {"base": ", on the base", "replay": ", original tests"}.get(on, "")


class GateResult(Struct):
    name: str
    on: On
    outcome: Literal["pass", "fail", "not-run"]
    cached: bool = False
    tests: dict[str, int] | None = None
    tree: str = ""
    seconds: float = 0
    log: str = ""
    run: str = ""  # the key under which the ledger has this run
    definition: str = ""
    why: str = ""  # why it ran again, or did not run
    ran_tree: str = ""  # if the reused run was of another tree, which differs only where the run never looked
    worker: str = ""  # that ran it, if a cluster did
    exit_status_only: bool = False  # no test was read; not said of a gate that only runs known linters
    parts: list[str] = []  # the keys of all the runs of a split gate; `run` and `log` are then one part's

    @property
    def run_keys(self) -> list[str]:
        return self.parts or [self.run]


class Suppression(Struct, frozen=True):
    """A new line that silences a check, or that asks whether it is under test. It fails nothing."""

    path: str
    line: int
    kind: Literal["suppression", "under-test"]
    mark: str  # such as `nolint`


def by_heading(found: list[Suppression]) -> dict[str, list[str]]:
    """Return the place and the mark of each, under the heading of its kind."""
    headings = {"new suppressions": "suppression", "asks whether it is under test": "under-test"}
    return {
        heading: [f"{item.path}:{item.line} ({item.mark})" for item in found if item.kind == kind]
        for heading, kind in headings.items()
    }


class Result(Struct, kw_only=True):
    schema: Literal[1] = 1
    verdict: Verdict = Verdict.PASS
    lot: str | None = None
    base: CommitId | None = None
    tree: TreeId | None = None
    binding: str | None = None
    commit: CommitId | None = None
    gates: list[GateResult] = []
    problems: list[Problem] = []
    notes: list[str] = []

    def add(self, *problems: Problem) -> None:
        self.problems = list(dict.fromkeys([*self.problems, *problems]))
        self.verdict = verdict_of(self.problems)


@contextmanager
def collecting(result: Result) -> Iterator[None]:
    """Put an error's problems in the result, beside what is known by then."""
    try:
        yield
    except LotError as error:
        result.add(*error.problems)


class Judgement(Result, kw_only=True):
    """What `verify` and `done` return."""

    target: str | None = None
    base_reason: str = ""
    expect: Expect = "green"
    partial: bool = False  # some gates only, so no verdict for `done`
    changed: int = 0
    detected: dict[str, str] = {}  # gate -> command, where there is no contract
    tests_changed: list[str] = []
    suppressions: list[Suppression] = []
    revised: list[str] = []  # the reasons
    skipped: list[str] = []
    waived: list[str] = []  # tests that fail, and may
    waivers: list[Revision] = []  # those that the verdict rests on
    flaky: list[FlakyTest] = []
    unseen: list[str] = []  # changed paths that no gate sees
    flagged: list[str] = []
    created: bool = False  # whether this call made `commit`
    added: list[str] = []  # the files that it adds
    deleted: list[str] = []

    def show(self, result: GateResult) -> None:
        """Add the line of a run, unless it is there already."""
        shown = {(line.name, line.on, line.run) for line in self.gates}
        if (result.name, result.on, result.run) not in shown:
            self.gates.append(result)

    def clear(self) -> None:
        """Forget all that was found."""
        for name, value in asdict(Judgement()).items():
            setattr(self, name, value)

    def add_early_failure(self, gate: str, problems: list[Problem]) -> None:
        """Add the problems of a run of only some tests, and say that a whole run may differ."""
        self.add(*(replace(problem, message=f"{problem.message}, when run alone") for problem in problems))
        self.notes.append(f"only some tests of '{gate}' ran; 'git lot done' goes by a whole run")

    def include(self, other: "Judgement") -> None:
        """Add what was found of further gates."""
        # The base's line reads best after the work's own runs.
        self.gates += sorted(other.gates, key=lambda line: line.on == "base")
        self.add(*other.problems)
        self.notes += [note for note in dict.fromkeys(other.notes) if note not in self.notes]
        self.tests_changed = sorted({*self.tests_changed, *other.tests_changed})
        self.skipped += other.skipped
        self.waived += other.waived
        self.waivers += [waiver for waiver in other.waivers if waiver not in self.waivers]
        self.flaky += other.flaky


class PlanRow(Struct):
    name: str
    title: str
    state: Literal["ready", "waiting", "running", "blocked", "done", "landed"]
    waits_on: list[str] = []
    stage: str | None = None
    worktree: str | None = None
    commit: CommitId | None = None
    approval: Literal["not-needed", "current", "needed"] = "not-needed"


class Status(Judgement, kw_only=True):
    """What `status` returns. `verdict` says whether the status could be read; `last_verdict` is the work's."""

    last_verdict: Verdict | None = None  # for exactly this tree and binding
    refusals: list[Problem] = []
    sealed: list[str] = []  # commits that wait to land
    stage: str | None = None
    dispatch: int | None = None
    plan: list[PlanRow] = []
    ready: list[str] = []
    standing_waivers: list[Waiver] = []


class Step(Struct):
    """A dispatch: one stage given to one worker."""

    dispatch: int
    stage: str
    expect: str
    gated_by: str
    result: Verdict | None
    reason: str
    routed_to: str | None


class Shown(Judgement, kw_only=True):
    """What `show` returns. `verdict` says whether it could be shown; `recorded` is what is shown."""

    recorded: Judgement | None = None
    receipt: Receipt | None = None
    steps: list[Step] = []
    verdicts: list[Judgement] = []
    revisions: list[Revision] = []
    inventory: dict[str, list[tuple[str, str]]] = {}  # gate -> (test id, outcome), with --tests
    logs: list[str] = []  # files, with --log


class Started(Result, kw_only=True):
    base_reason: str = ""
    worktree: str | None = None
    branch: str | None = None
    stage: str | None = None


class Routed(Result, kw_only=True):
    """What `next` returns. `verdict` says whether it could route; `closed` is the worker's result."""

    state: Literal["dispatched", "paused", "done", "blocked"] | None = None
    stage: str | None = None
    expect: str | None = None
    dispatch: int | None = None
    worktree: str | None = None
    closed: Step | None = None
    brief: str | None = None


class Revised(Result, kw_only=True):
    revision: Revision | None = None
    lost: list[str] = []
    contract: str | None = None  # the text that `init` wrote


class Approved(Result, kw_only=True):
    approval: Approval | None = None


class Collected(Result, kw_only=True):
    removed: dict[str, int] = {}
