"""Gates that a trusted machine has run, and that need not run again."""

from functools import partial

from git_lot.judging.contracts import trust_in
from git_lot.judging.policy import Policy
from git_lot.repo.signing import is_commit_signed_by
from git_lot.rules.commits import Commit
from git_lot.rules.digests import digest
from git_lot.rules.receipts import GateEvidence, Receipt
from git_lot.rules.results import GateResult, Judgement


def trusted_results(policy: Policy, commit: Commit, receipt: Receipt) -> Judgement:
    """Return what a verifier found of the gates that it ran by the same rules, on trees that they see the same."""
    evidence, trusted = receipt.evidence, Judgement()
    if evidence.contract != policy.contract_digest or evidence.judged_tree != receipt.tree:
        return trusted
    if evidence.revisions != (*policy.revisions, *policy.waivers):
        return trusted
    if not is_commit_signed_by(trust_in(policy.repo, policy.base_tree).verifiers, commit):
        return trusted
    for name, gate in policy.gates.items():
        lines = [_line(run) for run in evidence.gates if (run.name, run.definition) == (name, digest(gate))]
        passed = {line.tree for line in lines if line.on == "landing" and line.outcome == "pass"}
        seen = partial(policy.as_seen_by, name)
        if seen(evidence.base_tree) == seen(policy.base_tree) and seen(policy.tree) in passed:
            trusted.gates += lines
            # It saw which files the runners load, and we will not.
            trusted.tests_changed, trusted.waivers = list(evidence.tests_changed), list(policy.waivers)
    return trusted


def _line(run: GateEvidence) -> GateResult:
    result = GateResult(run.name, "landing", "pass" if run.outcome == "pass" else "fail", cached=True)
    if run.on == "base":
        result.on = "base"
    elif run.on not in ("candidate", "landing"):
        result.on = "replay"
    result.tests, result.tree, result.log, result.definition = run.tests, run.tree, run.log, run.definition
    result.why = "a trusted verifier ran it"
    return result
