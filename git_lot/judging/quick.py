"""`verify --quick`: runs only the tests that the change can reach. It is advice."""

from git_lot.judging.policy import Policy
from git_lot.judging.trials import Trials
from git_lot.judging.waivers import Waivers
from git_lot.rules.results import GateResult, Judgement
from git_lot.scheduling.scheduler import Scheduler


def judge_quickly(waivers: Waivers, policy: Policy, scheduler: Scheduler, found: Judgement) -> None:
    name, work = scheduler.name, scheduler.quick()
    if work is None:
        found.show(GateResult(name, "candidate", "not-run", why="no test reaches the change"))
        return
    trials = Trials(policy, scheduler, waivers.of(policy, name), found)
    work = trials.accept(trials.waived(work))
    passes = work.has_no_failure if work.only else work.succeeded
    found.show(work.result("only the tests that reach the change" if work.only else "", passed=passes))
    if not passes:
        from git_lot.judging.failures import explain_failure

        explain_failure(policy, scheduler, work, found, is_advice=True)
