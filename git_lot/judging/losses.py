"""The tests that a revision has to accept as lost."""

from msgspec import Struct

from git_lot.judging.policy import Policy
from git_lot.judging.runs import GateRuns
from git_lot.rules import comparison
from git_lot.rules.problems import Problem
from git_lot.rules.revisions import id_digest


class Losses(Struct):
    tests: dict[str, list[str]] = {}  # by gate
    fewer: dict[str, int] = {}
    unknown: list[str] = []  # gates that gave no complete report


def find_losses(policy: Policy, runs: GateRuns, losses: Losses, name: str) -> list[Problem]:
    """Adds to `losses`. A failing test is no problem here; only a complete run can tell which tests are gone."""
    candidate = runs.run(name, policy.tree, "candidate").run
    for baseline in policy.baselines:
        changes, revised = policy.protected_changes(baseline.originals, [name]), candidate
        if any(change.is_edit for change in changes):
            revised = runs.run(name, policy.with_originals(changes), "replay").run
        if not (candidate.is_complete and revised.is_complete):
            losses.unknown.append(name)
            break
        base, accepted = runs.baseline(name, baseline.tree), baseline.accepted_losses(name)
        tests, fewer = comparison.losses(base.report if base else None, revised.report, candidate.report)
        for test in tests:
            if id_digest(test) not in accepted.lost and test not in losses.tests.get(name, ()):
                losses.tests.setdefault(name, []).append(test)
        if fewer > accepted.fewer:
            losses.fewer[name] = max(losses.fewer.get(name, 0), fewer - accepted.fewer)
    return []
