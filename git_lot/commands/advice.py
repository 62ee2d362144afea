"""Notes by which `verify` tells how a project could be checked better."""

from collections.abc import Iterator

from git_lot.judging.policy import Policy
from git_lot.judging.workspace import Workspace
from git_lot.ledger.memos import Memo
from git_lot.rules.results import GateResult, Judgement

_UNRUN_CHECKS = Memo("unrun checks", list[str])
_WORTH_SPLITTING = 5  # seconds of a whole run
_MOST_NAMED = 4


def advice(workspace: Workspace, result: Judgement) -> list[str]:
    """Return the notes for work that has passed."""
    unrun = _unrun_checks_notes(workspace, result) if result.detected and not result.partial else []
    return [*unrun, *_split_notes(workspace.policy, result)]


def _split_notes(policy: Policy, result: Judgement) -> Iterator[str]:
    """Yield a note for each gate whose long suite left cores idle."""
    for line in result.gates:
        is_long = line.on == "candidate" and line.seconds >= _WORTH_SPLITTING and not result.partial
        if is_long and not line.cached and _may_gain(policy, line):
            how = "give it 'split = true'" if policy.has_contract else "'git lot init' will try 'split'"
            yield f"'{line.name}' left cores idle; if its tests can run side by side, {how}"


def _may_gain(policy: Policy, line: GateResult) -> bool:
    """Return True if the gate could be split and is not, and this run had its tests one after another."""
    # Not above: the engine comes with these, and is loaded while the snapshot is being taken.
    from git_lot.scheduling.cores import usable_cores
    from git_lot.scheduling.parts import can_split

    gate = policy.gates[line.name]
    if gate.split or not can_split(gate, policy.suites[line.name]) or usable_cores() < 2:
        return False
    run = policy.ledger.runs.get(line.run)
    seconds = list(run.report.seconds.values()) if run and run.succeeded and run.report else []
    return line.seconds / 2 < sum(seconds) <= line.seconds and max(seconds) < 0.8 * line.seconds


def _unrun_checks_notes(workspace: Workspace, result: Judgement) -> list[str]:
    """Return a note on the project's own suites and checks that are no gates, if it has any."""
    gates, tree = workspace.policy.gates, workspace.base_tree

    def find() -> list[str]:
        from git_lot.runners.detection.proposals import checks_not_run
        from git_lot.runners.detection.suites import suites_left_out

        stored = workspace.repo.objects.tree(tree)
        runs = filter(None, (workspace.ledger.runs.get(line.run) for line in result.gates))
        suites = suites_left_out(stored, gates, {case.file for run in runs for case in run.cases})
        return [*(gate.as_typed for gate in suites.values()), *checks_not_run(stored, gates)]

    found = workspace.ledger.recall_or_find(_UNRUN_CHECKS, [tree, gates], find)
    if not found:
        return []
    named = ", ".join(f"'{command}'" for command in found[:_MOST_NAMED])
    more = f" and {len(found) - _MOST_NAMED} more" if len(found) > _MOST_NAMED else ""
    return [f"found and not run: {named}{more}; to make them gates: git lot init"]
