"""`verify --quick`: runs only the tests that the change affects. It is advice."""

from git_lot.judging.policy import Policy
from git_lot.judging.trials import Trials
from git_lot.judging.waivers import Waivers
from git_lot.rules.reports import RAN
from git_lot.rules.results import GateResult, Judgement
from git_lot.scheduling.scheduler import Scheduler


def judge_quickly(waivers: Waivers, policy: Policy, scheduler: Scheduler, found: Judgement) -> None:
    """Add the run of the gate's affected tests to `found`, and its problems if one fails."""
    name, before = scheduler.name, scheduler.past.latest.cases if scheduler.past.latest else ()
    work = scheduler.quick()
    if work is None:
        why = f"0 of {len(before):,} tests: none is affected since its last run"
        found.show(GateResult(name, "candidate", "not-run", why=why))
        return
    trials = Trials(policy, scheduler, waivers, found)
    work = trials.accept(trials.waived(work))
    passes = work.has_no_failure if work.only else work.succeeded
    total = len(work.cases) + len({case.id for case in before} - work.ids)
    found.show(work.result(f"ran {len(work.cases):,} of {total:,} tests" if work.only else "", passed=passes))
    ran_before = {case.id for case in before if case.outcome in RAN}
    if skipped := [case.id for case in work.cases if case.outcome not in RAN and case.id in ran_before]:
        found.notes.append(f"'{skipped[0]}' ran before, and is now skipped")
    if not passes:
        from git_lot.judging.failures import explain_failure

        explain_failure(policy, scheduler, work, found, is_advice=True)
