"""`show`: the last verdict, a lot's history, a commit's receipt, or a gate's log."""

from collections.abc import Sequence

from git_lot.commands.context import Context
from git_lot.judging.target import choose_remote
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.receipts import ASK_FOR_RECEIPT, Receipts, unsealed
from git_lot.ledger.records import LotRecord
from git_lot.ledger.rewritten import find_by_change
from git_lot.repo import remote as remotes
from git_lot.repo.repository import Repository
from git_lot.rules.commits import Commit
from git_lot.rules.problems import Code, LotError
from git_lot.rules.receipts import FlakyTest, GateEvidence
from git_lot.rules.results import GateResult, Shown, collecting


def show(context: Context, subject: str | None, *, log: str | None, tests: bool) -> Shown:
    """Return the record of a started lot, or else of a commit. With no subject, return the latest."""
    repo, ledger, result = context.repo, context.ledger, Shown()
    with collecting(result):
        lot = ledger.last_lot(subject) if subject else ledger.open_lot(repo.worktree_id)
        if lot:
            _add_lot(repo, ledger, lot, result)
        elif subject:
            _add_receipt(repo, repo.resolve(subject), result)
        else:
            _add_latest(repo, ledger, result)
        if recorded := result.recorded:
            result.lot, result.base, result.tree = result.lot or recorded.lot, recorded.base, recorded.tree
            result.binding, result.gates = recorded.binding, recorded.gates
        if log is not None:
            _add_log(ledger, log, result)
        for gate in result.gates if tests else ():
            parts = ledger.runs.of(gate) if gate.on in ("candidate", "landing") else []
            if parts and parts[0].report:
                cases = (case for run in parts for case in run.cases)
                result.inventory[gate.name] = [(case.id, case.outcome.value) for case in cases]
    return result


def flaky_tests(context: Context) -> Shown:
    """Return each flaky test with its attempts on all trees. The one that fails most often comes first."""
    totals: dict[tuple[str, str], FlakyTest] = {}
    for item in context.ledger.attempts.flaky_tests():
        known = totals.get((item.gate, item.test), FlakyTest(item.gate, item.test, 0, 0))
        attempts = known.attempts + item.attempts + item.base_attempts
        failures = known.failures + item.failures + item.base_failures
        totals[item.gate, item.test] = FlakyTest(item.gate, item.test, attempts, failures)
    ranked = sorted(totals.values(), key=lambda item: (-item.failures / max(item.attempts, 1), item.test))
    return Shown(flaky=ranked)


def _add_lot(repo: Repository, ledger: Ledger, lot: LotRecord, result: Shown) -> None:
    result.lot, result.base, result.commit = lot.name, lot.base, lot.commit
    result.steps = [dispatch.as_step() for dispatch in ledger.dispatches(lot.id)]
    result.verdicts = ledger.lot_verdicts(lot.id)
    result.recorded = result.verdicts[-1] if result.verdicts else None
    if lot.state == "open":
        result.revisions = [item.revision for item in ledger.pending_revisions(lot.worktree)]
    elif lot.commit and repo.objects.info(lot.commit):
        _add_receipt(repo, repo.objects.commit(lot.commit), result)


def _add_latest(repo: Repository, ledger: Ledger, result: Shown) -> None:
    result.recorded = ledger.last_verdict(repo.worktree_id)
    head = repo.objects.commit(oid) if (oid := repo.head()) else None
    if head and repo.is_sealed(head) and (result.recorded is None or result.recorded.tree == head.tree):
        _add_receipt(repo, head, result)
    elif result.recorded is None:
        raise LotError.of(Code.NOT_FOUND, "nothing has been judged in this worktree yet", "git lot verify")


def _add_receipt(repo: Repository, commit: Commit, result: Shown) -> None:
    if not Receipts(repo).has_note(commit) and (remote := choose_remote(repo)):
        remotes.fetch(repo, remote, None)
    receipts, is_sealed = Receipts(repo), repo.is_sealed(commit)
    receipt = receipts.of(commit) if is_sealed else None
    if receipt is None and (found := find_by_change(repo, receipts, [commit]).get(commit.oid)):
        receipt = found.receipts[0]
        if not found.is_exact:
            note = "this receipt is of the same change on another base; this tree was not judged"
            result.notes.append(note)
    if receipt is None and not is_sealed:
        raise LotError(unsealed(commit, f"judge it: git lot verify --commit {commit.oid[:10]}"))
    if receipt is None:
        message = f"the receipt of {commit.oid[:10]} is neither here nor on the remote"
        raise LotError.of(Code.NO_EVIDENCE, message, ASK_FOR_RECEIPT)
    evidence = receipt.evidence
    result.receipt, result.commit, result.lot, result.tree = receipt, commit.oid, evidence.id, commit.tree
    result.base, result.binding, result.revisions = commit.parent, evidence.binding, list(evidence.revisions)
    result.tests_changed, result.flaky = list(evidence.tests_changed), list(evidence.flaky)


def _add_log(ledger: Ledger, wanted: str, result: Shown) -> None:
    """Add the log files of the run that `wanted` names, as GATE or GATE:ON."""
    name, _, on = wanted.partition(":")
    runs: Sequence[GateResult | GateEvidence] = [gate for gate in result.gates if gate.log]
    if not runs and result.receipt:
        runs = result.receipt.evidence.gates
    found = [run for run in runs if run.name == name and (run.on == on if on else run.on != "base")]
    if not found:
        known = ", ".join(f"{run.name}:{run.on}" for run in runs)
        hint = f"name one of: {known}" if known else "git lot verify"
        raise LotError.of(Code.NOT_FOUND, f"there is no run of '{wanted}' to show", hint)
    # The one that failed is the one that is asked about.
    chosen = min(found, key=lambda run: run.outcome == "pass")
    parts = ledger.runs.of(chosen) if isinstance(chosen, GateResult) and chosen.parts else []
    places = [ledger.runs.log(log) for log in [run.log for run in parts] or [chosen.log]]
    if not all(place.is_file() for place in places):
        message = f"the log of '{wanted}' is not in this clone"
        raise LotError.of(Code.NOT_FOUND, message, "git lot verify --no-cache")
    result.logs = list(map(str, places))
