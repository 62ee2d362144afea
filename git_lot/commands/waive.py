"""`waive`: accept the tests that fail on the base too."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from git_lot.commands.context import Context
from git_lot.gates.cluster.opening import open_engine
from git_lot.judging.evaluate import evaluate
from git_lot.judging.policy import Policy
from git_lot.judging.waivers import failures_on_base, is_of_red_stage, why_not_waivable
from git_lot.judging.workspace import Workspace
from git_lot.plans.checks import WorkspaceCheck
from git_lot.plans.claims import require_no_dispatch
from git_lot.plans.consent import RevisionOptions, require_current_values, require_right_to_revise
from git_lot.plans.verdicts import UNCONFIRMED, open_workspace, request_for, signed
from git_lot.repo.signing import identity
from git_lot.rules.changing_ids import groups_of
from git_lot.rules.commits import one_line
from git_lot.rules.problems import Code, LotError
from git_lot.rules.progress import Progress
from git_lot.rules.reports import Case
from git_lot.rules.results import Judgement, Revised, collecting
from git_lot.rules.revisions import Revision
from git_lot.scheduling.scheduler import Scheduler


class WaiveOptions(RevisionOptions, frozen=True, kw_only=True):
    tests: Sequence[str] = ()  # all that fail on both trees, if empty


class _Findings(Struct):
    waivable: dict[str, tuple[str, ...]] = {}  # by gate
    obstacles: dict[str, str] = {}  # why a test that was asked for can't be waived
    of_gates: list[str] = []  # why none of a gate's tests can


def waive(context: Context, options: WaiveOptions, confirm: Callable[[Revision], bool] | None) -> Revised:
    """Find the tests that may be waived, and record that. `confirm` asks the user, and is None without a terminal."""
    result = Revised()
    with collecting(result):
        workspace = open_workspace(*context, options.to, amend=options.amend, staged=options.staged)
        workspace.describe(result)
        require_right_to_revise(workspace, options.reason, "waive -m")
        require_current_values(workspace, options, at_terminal=confirm is not None)
        findings = _find(workspace, context.progress, options.tests)
        _require_all(options.tests, findings)
        obstacles = list(findings.obstacles.items())[:5]
        result.notes += [f"'{test}' is not waived: {why}" for test, why in obstacles]
        waived = dict(sorted(findings.waivable.items()))
        revision = Revision(
            "waive", one_line(options.reason), identity(context.repo), int(time.time()), waived=waived
        )
        ask = confirm if options.previous is None else None
        if ask and not ask(revision):
            raise LotError.of(Code.DECLINED, "nothing was waived", "run it again when you want to")
        result.revision = _record(workspace, revision, confirmed=ask is not None)
        if not (context.ledger.decision(result.revision) or result.revision.signature):
            result.notes.append(UNCONFIRMED)
    return result


def _is_named(test: str, word: str) -> bool:
    """Return True if the word is the test's id, the end of it, or a file, class or function that it is in."""
    wholes = [test, *(group.rstrip(":/[> ") for group in groups_of(test) if group)]
    return any(whole == word or whole.endswith((f"::{word}", f" > {word}")) for whole in wholes)


def _find(workspace: Workspace, progress: Progress, words: Sequence[str]) -> _Findings:
    findings, judgement = _Findings(), Judgement(target=workspace.target.name)
    policy = workspace.policy
    reasons = {name: why_not_waivable(policy, name) for name in policy.gates}
    gates = [name for name, why in reasons.items() if not why or policy.suites[name].is_unread]
    findings.of_gates = [why for name, why in reasons.items() if name not in gates]
    if gates:
        survey = partial(_survey, findings, words)
        request = replace(request_for(workspace), gates=gates, survey=survey, ignores_failures=True)
        with closing(open_engine(workspace.repo, workspace.ledger, progress)) as engine:
            evaluate(engine, policy, [WorkspaceCheck(workspace)], request, judgement)
    if judgement.problems:
        raise LotError(*judgement.problems)
    return findings


def _survey(
    findings: _Findings, words: Sequence[str], policy: Policy, scheduler: Scheduler, _: Judgement
) -> None:
    """Add to the findings what can be waived in one gate."""
    name, tree = scheduler.name, policy.tree
    if why := why_not_waivable(policy, name):
        findings.of_gates.append(why)
        return
    earlier = {test for attempt in scheduler.attempts(tree, "candidate") for test in attempt.failed}
    if not (run := scheduler.stored(tree, "candidate")):
        scheduler.stop_splitting()
        run = scheduler.whole(tree, "candidate")
    if not run.is_complete:
        findings.of_gates.append(f"'{name}' does not load and run all its tests, which no waiver can excuse")
        return
    if words:
        cases = [case for case in run.cases if any(_is_named(case.id, word) for word in words)]
        # Of a file or class that is named, only the failing tests are meant.
        failed = earlier.union(case.id for case in run.failures)
        cases = [case for case in cases if case.id in failed] or cases
    else:
        cases = [case for case in run.cases if case.id in earlier] + run.failures
    _check_on_base(findings, policy, scheduler, cases)


def _check_on_base(findings: _Findings, policy: Policy, scheduler: Scheduler, cases: list[Case]) -> None:
    of_stage = {case.id for case in cases if is_of_red_stage(policy, case)}
    others = [case for case in cases if case.id not in of_stage]
    allowed = failures_on_base(policy, scheduler, others) if cases else {}
    for case in cases:
        if case.id in of_stage:
            findings.obstacles[case.id] = "it is this lot's job to make it pass"
        elif case.id not in allowed:
            findings.obstacles[case.id] = "it does not fail on the base"
    if allowed:
        findings.waivable[scheduler.name] = tuple(sorted(allowed))


def _require_all(words: Sequence[str], findings: _Findings) -> None:
    """Raise unless something can be waived, and each word names some of it."""
    waivable = [test for tests in findings.waivable.values() for test in tests]
    hint = "fix what fails; 'git lot verify' says which tests fail on the base too"
    for word in words:
        if not any(_is_named(test, word) for test in waivable):
            reasons = [why for test, why in findings.obstacles.items() if _is_named(test, word)]
            why = next(iter([*reasons, *findings.of_gates]), "no gate has a test of that name")
            raise LotError.of(Code.NOTHING_TO_WAIVE, f"'{word}' can't be waived: {why}", hint)
    if not waivable:
        reasons = [f"'{test}' can't be waived: {why}" for test, why in findings.obstacles.items()]
        why = next(iter([*reasons, *findings.of_gates]), "no test fails")
        raise LotError.of(Code.NOTHING_TO_WAIVE, f"there is nothing to waive: {why}", hint)


def _record(workspace: Workspace, revision: Revision, *, confirmed: bool) -> Revision:
    """Record the waiver. One that stands already, as after a kill, is kept, and with it any acceptance."""
    ledger = workspace.ledger
    for standing in ledger.waivers.standing():
        is_whole = sum(map(len, standing.tests.values())) == sum(map(len, revision.waived.values()))
        if is_whole and replace(standing.revision, at=revision.at, signature="") == revision:
            revision = standing.revision
            break
    else:
        revision = signed(workspace, revision)
    with ledger.transaction():
        require_no_dispatch(ledger, workspace.lot)
        ledger.waivers.add(revision)
        if confirmed:
            ledger.decide(revision, True)
    return revision
