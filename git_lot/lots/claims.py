"""What a commit from anywhere says about itself, and how much of that this clone accepts."""

import re
import time
from collections.abc import Container, Iterable, Iterator

from git_lot.lots.authority import approval_problem
from git_lot.lots.session import Session
from git_lot.lots.terms import Terms, is_signed, terms_for
from git_lot.rules.commits import Commit
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.receipts import Receipt
from git_lot.rules.revisions import Approval, Revision, revisions_in_force


def accepted_terms(
    session: Session,
    base_tree: str,
    tree: str,
    revisions: Iterable[Revision],
    plans: Iterable[str],
    *,
    accept_all: bool,
) -> tuple[Terms, list[Problem], list[Problem]]:
    """(terms with the accepted revisions, refusals for the others, refusals that matter only if the gates fail).

    What `start` recorded is often not needed: the work may pass by the base's own rules.
    """
    objects, approvers = session.repo.objects, session.trust_in(base_tree).approvers
    accepted = []
    refusals: list[Problem] = []
    excuses: list[Problem] = []
    for revision in revisions_in_force(revisions, objects.tree(base_tree), objects.tree(tree))[0]:
        if is_signed(revision, approvers) if approvers else accept_all or session.ledger.decision(revision):
            accepted.append(revision)
            continue
        what = (
            ", ".join(item.path for item in revision.paths[:5]) or revision.test_command or revision.package
        )
        message = f"the revision '{revision.reason}' by {revision.by} ({what or 'lost tests'})"
        if approvers:
            message, hint = (
                f"{message} is not signed by an approver",
                "have an approver make it: git lot revise",
            )
        else:
            message = f"{message} was not confirmed at a terminal in this clone"
            hint = "read it (git lot show <commit>), then run this again with --accept-revisions"
        (refusals if revision.kind == "revise" else excuses).append(
            Problem(Code.REVISION_UNACCEPTED, message, hint)
        )
    return terms_for(session, base_tree, tree, accepted, plans), refusals, excuses


def needing_approval(terms: Terms) -> list[str]:
    return [name for name in terms.plans if terms.contract.lots[name].approval]


def _fault_in(terms: Terms, name: str, approval: Approval | None, approvers: tuple[str, ...]) -> str:
    if approval is None or approval.lot != name:
        return "was committed with no approval"
    if approval.scope != terms.contract.lots[name].scope:
        return "was approved for another scope"
    if approvers and not is_signed(approval, approvers):
        return "has an approval that no approver signed"
    return ""


def carried_approval_problems(
    session: Session, terms: Terms, receipts: Iterable[Receipt], keys_from: str
) -> Iterator[Problem]:
    """What anyone can check afterwards. The approval's base is not among it: landing may have rebuilt that."""
    approvals = {receipt.evidence.plan: receipt.evidence.approval for receipt in receipts}
    for name in needing_approval(terms):
        if fault := _fault_in(terms, name, approvals.get(name), session.trust_in(keys_from).approvers):
            yield approval_problem(name, fault)


def accepted_approval(
    session: Session, terms: Terms, commit: Commit, carried: Approval | None, tip: str | None
) -> Approval | None:
    """The receipt's approval, or else a current one of this clone. Another clone's unsigned word is not taken."""
    if not needing_approval(terms):
        return None
    repo, name, approvers = session.repo, terms.plans[0], session.trust_in(terms.base_tree).approvers

    def fault_in(approval: Approval | None) -> str:
        if (fault := _fault_in(terms, name, approval, approvers)) or approval is None:
            return fault
        base, decision = approval.base, session.ledger.decision(approval)
        lines = (commit.oid, tip or commit.oid)
        if base and not (repo.objects.info(base) and any(repo.is_ancestor(base, end) for end in lines)):
            return "was approved on another base"
        if (written := re.search(r"> (\d{1,18}) ", commit.author)) and int(written[1]) > approval.expires:
            return "was committed after its approval had expired"
        if decision is False:
            return "had an approval that was revoked"
        return "" if decision or approvers else "was approved in another clone, and nothing vouches for that"

    if not (fault := fault_in(carried)):
        return carried
    own = session.ledger.approval(name)
    if own and own.expires > time.time() and own.contract == terms.contract_digest and not fault_in(own):
        return own
    raise LotError(approval_problem(name, fault))


def sparing(problems: Iterable[Problem], free: Container[str | None]) -> list[Problem]:
    """Where lots are judged as one change, a named lot's scope does not bind the `free` paths of the others."""
    return [item for item in problems if not (item.code is Code.OUT_OF_SCOPE and item.path in free)]
