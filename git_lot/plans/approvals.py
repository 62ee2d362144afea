"""What can be wrong with an approval. Each function returns the end of a sentence about the lot, or nothing."""

import re
import time

from git_lot.judging.contracts import trust_in
from git_lot.judging.policy import Policy
from git_lot.judging.revisions import is_signed
from git_lot.ledger.ledger import Ledger
from git_lot.repo.repository import Repository
from git_lot.rules.ids import CommitId
from git_lot.rules.revisions import Approval

_UNSIGNED = "has an approval that no approver signed"


def fault_for_work(repo: Repository, approval: Approval | None, contract: str, base: CommitId | None) -> str:
    """Return the fault for work that is going on now. The contract's digest covers the scope."""
    if approval is None:
        return "has no approval"
    if approval.expires <= time.time():
        return "had an approval that has expired"
    if approval.contract != contract:
        return "was approved under another contract"
    if approval.base != (base or ""):
        return "was approved on another base"
    approvers = trust_in(repo, repo.objects.tree_of(base)).approvers
    return _UNSIGNED if approvers and not is_signed(approval, approvers) else ""


def fault_in_receipt(repo: Repository, policy: Policy, name: str, approval: Approval | None) -> str:
    """Return a fault that anyone can find afterwards. The base is not checked: landing may have rebuilt it."""
    if approval is None or approval.lot != name:
        return "was committed with no approval"
    if approval.scope != policy.contract.lots[name].scope:
        return "was approved for another scope"
    approvers = trust_in(repo, policy.contract_tree).approvers
    return _UNSIGNED if approvers and not is_signed(approval, approvers) else ""


def fault_for_landing(
    repo: Repository, ledger: Ledger, policy: Policy, name: str, approval: Approval | None
) -> str:
    """Return the fault for a commit that is about to land. Another clone's unsigned word is not taken."""
    fault = fault_in_receipt(repo, policy, name, approval)
    if fault or approval is None:
        return fault
    commit, base = policy.candidate.commits[0], CommitId(approval.base)
    ends = (commit.oid, policy.base or commit.oid)
    if base and not (repo.objects.info(base) and any(repo.is_ancestor(base, end) for end in ends)):
        return "was approved on another base"
    written = re.search(r"> (\d{1,18}) ", commit.author)
    if written and int(written[1]) > approval.expires:
        return "was committed after its approval had expired"
    decision = ledger.decision(approval)
    if decision is False:
        return "had an approval that was revoked"
    if decision or trust_in(repo, policy.contract_tree).approvers:
        return ""
    return "was approved in another clone, and no approver signed that"
