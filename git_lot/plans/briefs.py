"""What the next worker needs to know, in under 4,000 characters."""

from collections.abc import Sequence
from textwrap import wrap

from git_lot.judging.workspace import Workspace
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.records import Dispatch
from git_lot.rules.commits import one_line
from git_lot.rules.contract import PlannedLot
from git_lot.rules.problems import Verdict

_LIMIT = 4000

_TASKS = {
    "red": "Write tests that fail on an assertion because the behaviour is missing. Change nothing but tests.",
    "green": "Make every gate pass. The tests that are there must hold as they are.",
    "opinion": "Review the work and change nothing. Say pass or fail, and why.",
}
_GATING = {
    "worker": "Run 'git lot verify' until it passes, and edit nothing after that.",
    "runner": "The gates are run for you when you stop.",
}
_POINTERS = "All tests: git lot show --tests; logs: git lot show --log <gate>; history: git lot show"
_MORE = 30  # characters, for the line that counts what was left out

Section = tuple[str, Sequence[str]]


def brief_for(workspace: Workspace, dispatch: Dispatch, binding: str) -> str:
    ledger = workspace.ledger
    policy, lot = workspace.policy, workspace.lot
    planned = policy.contract.lots.get(workspace.name, PlannedLot()) if workspace.plans else PlannedLot()
    head = [f"Lot: {one_line(workspace.name)[:100]}", f"Stage: {dispatch.stage} (expects {dispatch.expect})"]
    head += [f"Goal: {one_line(planned.title)}"] if planned.title else []
    head += [f"Binding: {binding}", _TASKS[dispatch.expect]]
    if dispatch.expect == "opinion":
        base = workspace.base.commit or workspace.base_tree
        head.append(f"See it with: git diff {base[:12]} {dispatch.tree[:12]}")
    else:
        head.append(_GATING[dispatch.gated_by])
    head.append("Leave commits, and git lot's next, revise, done and land, to the operator.")
    closed = [item for item in ledger.dispatches(dispatch.lot) if item.result]
    changed = sorted({change.path for change in policy.protected_changes(workspace.base_tree)})
    pinned = policy.protected_changes(lot.pinned) if lot and lot.pinned else []
    stage_scope = "Stubs may go in" if dispatch.expect == "red" else "Scope of this stage"
    sections: list[Section] = [
        ("Requirements", planned.requirements),
        ("Scope", planned.scope),
        (stage_scope, workspace.flow[dispatch.stage].scope),
        ("Tests that were red", reds) if (reds := _red_tests(ledger, closed)) else ("Tests", changed),
        ("Edited since they became protected", sorted({item.path for item in pinned if item.is_edit})),
        *_failures(ledger, closed, dispatch.stage),
    ]
    room = _LIMIT - len("\n".join([*head, _POINTERS])) - 1
    return "\n".join([*head, *_fitted(sections, room), _POINTERS])


def _red_tests(ledger: Ledger, closed: list[Dispatch]) -> list[str]:
    reds = [item for item in closed if item.expect == "red" and item.result is Verdict.PASS]
    verdict = ledger.dispatch_verdict(reds[-1].id) if reds else None
    gates = [gate for gate in (verdict.gates if verdict else ()) if gate.on == "candidate"]
    return [case.id for gate in gates for run in ledger.runs.of(gate) for case in run.failures]


def _failures(ledger: Ledger, closed: list[Dispatch], stage: str) -> list[Section]:
    """Return sections for the last failure, and for the one that sent the work to this stage."""
    sent_by = [item for item in closed if item.stage != stage][-1:]
    sections: list[Section] = []
    for item in {item.id: item for item in (*sent_by, *closed[-1:])}.values():
        if item.result is Verdict.PASS:
            continue
        verdict = ledger.dispatch_verdict(item.id) if item.expect != "opinion" else None
        problems = verdict.problems if verdict and item.result is Verdict.FAIL else []
        lines = [f"{problem.code}: {problem.message}" for problem in problems] or wrap(item.reason, 200)
        heading = "Last failure" if item is closed[-1] else "Sent here by"
        sections.append((f"{heading} ({item.stage}, {item.result})", lines or ["no reason given"]))
    return sections


def _fitted(sections: list[Section], room: int) -> list[str]:
    """Return the sections' lines, cut to fit. Each has an equal share, and short ones leave the rest to the long."""
    whole = [
        [f"{heading}:", *(f"  {one_line(x)[:200]}" for x in items)] for heading, items in sections if items
    ]
    for left, lines in zip(range(len(whole), 0, -1), sorted(whole, key=_size), strict=True):
        if _size(lines) > (share := room // left):
            kept, used = 1, _size(lines[:1]) + _MORE
            while (used := used + len(lines[kept]) + 1) <= share:
                kept += 1
            lines[kept:] = [f"  ... and {len(lines) - kept:,} more"]
        room -= _size(lines)
    return [line for lines in whole for line in lines]


def _size(lines: list[str]) -> int:
    return sum(len(line) + 1 for line in lines)
