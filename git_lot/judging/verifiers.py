"""Gates that a trusted machine has run, and that need not run again."""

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
    rules = policy.contract_digest, (*policy.revisions, *policy.waivers)
    has_same_rules = (evidence.contract, evidence.revisions) == rules
    if not has_same_rules or evidence.judged_tree != receipt.tree:
        return trusted
    if not is_commit_signed_by(trust_in(policy.repo, policy.base_tree).verifiers, commit):
        return trusted
    for name, gate in policy.gates.items():
        results = [
            _result(run) for run in evidence.gates if (run.name, run.definition) == (name, digest(gate))
        ]
        passed = {result.tree for result in results if result.on == "landing" and result.outcome == "pass"}
        is_base_same = policy.as_seen_by(name, evidence.base_tree) == policy.as_seen_by(
            name, policy.base_tree
        )
        if is_base_same and policy.as_seen_by(name, policy.tree) in passed:
            trusted.gates += results
            # It saw which files the runners load, and we will not.
            trusted.tests_changed, trusted.waivers = list(evidence.tests_changed), list(policy.waivers)
    return trusted


def _result(run: GateEvidence) -> GateResult:
    result = GateResult(run.name, "landing", "pass" if run.outcome == "pass" else "fail", cached=True)
    if run.on == "base":
        result.on = "base"
    elif run.on not in ("candidate", "landing"):
        result.on = "replay"
    result.tests, result.tree, result.log, result.definition = run.tests, run.tree, run.log, run.definition
    result.why = "a trusted verifier ran it"
    return result
