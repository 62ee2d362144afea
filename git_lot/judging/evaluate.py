"""The one way from a tree to a verdict. Commands differ only in the tree and the base that they choose."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from msgspec import Struct

from git_lot.gates.engine import Engine
from git_lot.gates.schedule import run_side_by_side
from git_lot.judging.green import green_problems
from git_lot.judging.policy import Policy
from git_lot.judging.red import RedStage
from git_lot.judging.refusals import Check, refusals
from git_lot.judging.runs import GateRuns
from git_lot.judging.verifiers import trusted_results
from git_lot.judging.waivers import Waivers
from git_lot.repo.tracing import traced
from git_lot.rules.commits import Commit
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.receipts import Receipt
from git_lot.rules.results import GateResult, Judgement, On, collecting


class Request(Struct, frozen=True, kw_only=True):
    gates: Sequence[str] = ()  # all of them if empty
    on: On = "candidate"
    is_workspace: bool = False
    is_staged: bool = False
    is_quick: bool = False  # only the tests that the change can reach, as advice
    reuse: bool = True
    is_crowded: bool = False  # other trees are being judged at once, so a failure may be their doing
    red_since: TreeId | None = None  # for a red stage: the tree that the test writer began with
    stubs: tuple[str, ...] = ()  # and the paths other than tests that may change
    sealed: tuple[Commit, Receipt] | None = None  # its results count if a verifier signed it
    # For `revise` and `waive`: called for each gate, to find what they must accept, in place of a verdict.
    survey: Callable[[GateRuns, str], list[Problem]] | None = None


def evaluate(
    engine: Engine, policy: Policy, checks: Sequence[Check], request: Request, into: Judgement
) -> None:
    """Refuse the tree, or run its gates and compare the results with the base. `into.expect` is the question."""

    def require_permission() -> None:
        if problems := [problem for check in checks for problem in check.permission_problems()]:
            raise LotError(*problems)

    with collecting(into), traced("evaluate"):
        policy.describe(into)
        runs = GateRuns(
            engine,
            policy,
            is_workspace=request.is_workspace,
            is_staged=request.is_staged,
            is_crowded=request.is_crowded,
            reuse=request.reuse,
            before_each=require_permission,
            target=into.target or "",
        )
        trusted = trusted_results(engine.repo, policy, runs, *request.sealed) if request.sealed else {}
        names = [name for name in _selected(policy, request.gates) if name not in trusted]
        if request.survey is None:
            into.add(*refusals(policy, checks))
        else:
            require_permission()
        for name in names:
            with collecting(into):
                engine.program(runs.job(name, policy.tree, request.on))
        if not into.problems:
            into.gates += [result for results in trusted.values() for result in results]
            # What CI and an audit find must not depend on the clone.
            waivers = Waivers(runs, with_own=request.is_workspace or request.on == "landing")
            _run_gates(runs, waivers, names, request, into)
            into.add(*waivers.refusals_for(into.problems))
            into.waivers = list(policy.waivers) if trusted else []
            into.waivers += [waiver for waiver in waivers.used() if waiver not in into.waivers]
            into.tests_changed = policy.tests_changed()  # With those that only a run could tell.
            require_permission()
    if into.problems:
        into.add(*policy.problems_if_failing)


def _selected(policy: Policy, names: Sequence[str]) -> list[str]:
    for name in names:
        if name not in policy.gates:
            hint = f"the gates are: {', '.join(policy.gates)}"
            raise LotError.of(Code.USAGE, f"there is no gate '{name}'", hint)
    return [name for name in policy.gates if name in names or not names]


def _run_gates(runs: GateRuns, waivers: Waivers, names: list[str], request: Request, into: Judgement) -> None:
    policy, run_each = runs.policy, partial(_run_each, runs, request.on, into)
    if request.survey:
        run_each(names, partial(request.survey, runs))
    elif request.is_quick:
        from git_lot.judging.quick import quick_problems

        run_each(names, partial(quick_problems, runs, waivers, into.notes))
    elif into.expect == "red":
        stage = RedStage(policy.repo, policy, runs, request.red_since or policy.base_tree, request.stubs)
        # A linter can't be expected to pass before the code exists.
        with_tests = [name for name in names if policy.suites[name].runners]
        # Only a run can tell which of the changed files are tests.
        if stage.has_changes():
            run_each(with_tests, stage.observe)
        into.add(*stage.path_problems())
        if not into.problems:
            into.add(*stage.test_problems(with_tests))
    else:
        run_each(names, partial(green_problems, runs, waivers, request.on, into))


def _run_each(
    runs: GateRuns,
    on: On,
    into: Judgement,
    names: Collection[str],
    problems_of: Callable[[str], list[Problem]],
) -> None:
    found: dict[str, list[Problem]] = {}

    def passes(name: str) -> bool:
        found[name] = problems_of(name)
        return not found[name]

    left_out = []
    try:
        left_out = run_side_by_side(
            {name: runs.policy.gates[name] for name in names}, passes, runs.engine.cancellation
        )
    finally:
        for name in names:
            into.gates += runs.results(name)
            into.add(*found.get(name, ()))
            if name in left_out:
                into.gates.append(GateResult(name, on, "not-run", why="a gate before it failed"))
