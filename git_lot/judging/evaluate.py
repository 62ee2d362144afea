"""The one way from a tree to a verdict. Commands differ only in the tree and the base that they choose."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from git_lot.gates.engine import Engine
from git_lot.gates.job import Job
from git_lot.judging.green import judge_green
from git_lot.judging.policy import Policy
from git_lot.judging.quick import judge_quickly
from git_lot.judging.red import RedStage
from git_lot.judging.refusals import Check, refusals
from git_lot.judging.request import GateJudge, Request, work_job
from git_lot.judging.unread_runners import UnreadRunners
from git_lot.judging.verifiers import trusted_results
from git_lot.judging.waivers import Waivers
from git_lot.repo.tracing import traced
from git_lot.rules.problems import Code, LotError
from git_lot.rules.results import Judgement, collecting
from git_lot.scheduling.gates import judge_side_by_side
from git_lot.scheduling.runs import Conditions
from git_lot.scheduling.scheduler import Scheduler


def evaluate(
    engine: Engine, policy: Policy, checks: Sequence[Check], request: Request, into: Judgement
) -> None:
    """Refuse the tree, or run its gates and compare the results with the base. `into.expect` is the question."""

    def require_permission() -> None:
        if problems := [problem for check in checks for problem in check.permission_problems()]:
            raise LotError(*problems)

    with collecting(into), traced("evaluate"):
        policy.describe(into)
        trusted = trusted_results(policy, *request.sealed) if request.sealed else Judgement()
        settled = {result.name for result in trusted.gates}
        names = [name for name in _selected(policy, request.gates) if name not in settled]
        if request.survey is None:
            into.add(*refusals(policy, checks))
        else:
            require_permission()
        for name in names:
            with collecting(into):
                engine.program(work_job(policy, name, request))
        if not into.problems:
            into.include(trusted)
            request = replace(request, conditions=replace(request.conditions, before_each=require_permission))
            _judge_gates(engine, policy, names, request, into)
            require_permission()
    if into.problems:
        into.add(*policy.problems_if_failing)


def _selected(policy: Policy, names: Sequence[str]) -> list[str]:
    for name in names:
        if name not in policy.gates:
            hint = f"the gates are: {', '.join(policy.gates)}"
            raise LotError.of(Code.USAGE, f"there is no gate '{name}'", hint)
    return [name for name in policy.gates if name in names or not names]


def _judge_gates(engine: Engine, policy: Policy, names: list[str], request: Request, into: Judgement) -> None:
    # What CI and an audit find must not depend on the clone.
    waivers = Waivers(policy, with_own=request.conditions.is_workspace or request.on == "landing")

    def job_of(name: str, policy: Policy) -> Job:
        return work_job(policy, name, request, into.target or "", has_waivers=bool(waivers.of(policy, name)))

    def judge_each(chosen: Sequence[str], judge: GateJudge) -> None:
        def judge_one(job: Job, conditions: Conditions, found: Judgement) -> None:
            if not job.suite.is_unread:
                return judge(policy, Scheduler(engine, job, conditions), found)
            unread = UnreadRunners(engine, policy, job.name, partial(job_of, job.name), conditions)
            return unread.judge(judge, found, may_skip_work=bool(request.survey) or into.expect == "red")

        jobs = [job_of(name, policy) for name in chosen]
        judge_side_by_side(engine, jobs, request.conditions, judge_one, into)
        _note_environments(engine, jobs, into)

    if request.survey:
        judge_each(names, request.survey)
    elif request.is_quick:
        judge_each(names, partial(judge_quickly, waivers))
    elif into.expect == "red":
        stage = RedStage(policy, request.red_since or policy.base_tree, request.stubs)
        if stage.has_changes():
            judge_each(names, stage.run_gate)
        into.add(*stage.path_problems())
        if not into.problems:
            into.add(*stage.test_problems())
    else:
        judge_each(names, partial(judge_green, waivers))
    into.add(*waivers.refusals_for(into.problems))


def _note_environments(engine: Engine, jobs: list[Job], into: Judgement) -> None:
    """Say why dependencies were prepared, and where borrowed ones differ from the lockfile."""
    is_base_red = any(problem.code is Code.TARGET_RED for problem in into.problems)
    for job in jobs:
        with suppress(LotError):  # The gate's own run has reported it.
            notes = engine.environment_notes(job, is_base_red=is_base_red)
            into.notes += [note for note in notes if note not in into.notes]
