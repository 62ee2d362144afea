"""Signing revisions and approvals, and deciding which of a commit's revisions this clone accepts."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from git_lot.judging.contracts import trust_in
from git_lot.repo.repository import Repository
from git_lot.repo.signing import is_signed_by, sign
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.revisions import Approval, Revision, revisions_in_force, signed_content


def is_signed(statement: Revision | Approval, approvers: tuple[str, ...]) -> bool:
    return is_signed_by(approvers, signed_content(statement), statement.signature, statement.NAMESPACE)


def signature_for(repo: Repository, statement: Approval | Revision, base_tree: TreeId) -> str:
    """Empty if the base's contract names no approvers."""
    approvers = trust_in(repo, base_tree).approvers
    if not approvers:
        return ""
    signature = sign(repo, signed_content(statement), statement.NAMESPACE)
    if not is_signed(replace(statement, signature=signature), approvers):
        hint = "have an approver do this; their keys are under [trust] in the contract"
        raise LotError.of(Code.UNSIGNED, "your signing key is not an approver's", hint)
    return signature


def sort_by_acceptance(
    repo: Repository,
    base_tree: TreeId,
    tree: TreeId,
    revisions: Iterable[Revision],
    is_confirmed: Callable[[Revision], object],
) -> tuple[list[Revision], list[tuple[Revision, Problem]]]:
    """(the accepted revisions, the others with the reason). Where there are approvers, only they can accept."""
    approvers = trust_in(repo, base_tree).approvers
    accepted, refused = [], []
    for revision in revisions_in_force(revisions, repo.objects.tree(base_tree), repo.objects.tree(tree))[0]:
        if is_signed(revision, approvers) if approvers else is_confirmed(revision):
            accepted.append(revision)
        else:
            refused.append((revision, _unaccepted(revision, bool(approvers))))
    return accepted, refused


def _unaccepted(revision: Revision, has_approvers: bool) -> Problem:
    paths = ", ".join(item.path for item in revision.paths[:5])
    waived = ", ".join([test for tests in revision.waived.values() for test in tests][:5])
    what = paths or waived or revision.test_command or revision.package or "lost tests"
    noun, command = ("waiver", "waive") if waived else ("revision", "revise")
    subject = f"the {noun} '{revision.reason}' by {revision.by} ({what})"
    if has_approvers:
        hint = f'have an approver make it: git lot {command} -m "<why>"'
        return Problem(Code.REVISION_UNACCEPTED, f"{subject} is not signed by an approver", hint)
    hint = "read it (git lot show <commit>), then run this again with --accept-revisions"
    return Problem(Code.REVISION_UNACCEPTED, f"{subject} was not confirmed at a terminal in this clone", hint)
