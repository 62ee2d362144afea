"""Tells a user, once for each gate, that a long suite leaves cores idle."""

from git_lot.judging.policy import Policy
from git_lot.rules.results import GateResult, Judgement

_WORTH_SPLITTING = 5  # seconds of a whole run


def split_advice(policy: Policy, result: Judgement) -> list[str]:
    notes = []
    for line in result.gates:
        is_long = line.on == "candidate" and line.seconds >= _WORTH_SPLITTING and not result.partial
        memo = f"advised to split {line.name}"
        if is_long and not policy.ledger.recall(memo, bool) and _may_gain(policy, line):
            policy.ledger.remember(memo, True)
            how = "give it 'split = true'" if policy.has_contract else "'git lot init' will try 'split'"
            notes.append(f"'{line.name}' left cores idle; if its tests can run side by side, {how}")
    return notes


def _may_gain(policy: Policy, line: GateResult) -> bool:
    """Return True if the gate could be split and is not, and this run had its tests one after another."""
    from git_lot.scheduling.cores import usable_cores
    from git_lot.scheduling.parts import can_split

    gate = policy.gates[line.name]
    if gate.split or not can_split(gate, policy.suites[line.name]) or usable_cores() < 2:
        return False
    run = policy.ledger.runs.get(line.run)
    seconds = list(run.report.seconds.values()) if run and run.succeeded and run.report else []
    return line.seconds / 2 < sum(seconds) <= line.seconds and max(seconds) < 0.8 * line.seconds
