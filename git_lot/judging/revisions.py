"""Signs revisions and approvals, and decides which of a commit's revisions this clone accepts."""

from collections.abc import Callable

from msgspec.structs import replace

from git_lot.judging.contracts import trust_in
from git_lot.repo.repository import Repository
from git_lot.repo.signing import is_signed_by, sign
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.revisions import Approval, Revision, signed_content


def is_signed(statement: Revision | Approval, approvers: tuple[str, ...]) -> bool:
    return is_signed_by(approvers, signed_content(statement), statement.signature, statement.NAMESPACE)


def signature_for(repo: Repository, statement: Approval | Revision, base_tree: TreeId) -> str:
    """Return the user's signature, which must be an approver's. Empty if the base's contract names none."""
    approvers = trust_in(repo, base_tree).approvers
    if not approvers:
        return ""
    signature = sign(repo, signed_content(statement), statement.NAMESPACE)
    if not is_signed(replace(statement, signature=signature), approvers):
        hint = "have an approver do this; their keys are under [trust] in the contract"
        raise LotError.of(Code.UNSIGNED, "your signing key is not an approver's", hint)
    return signature


def why_not_accepted(
    revision: Revision, approvers: tuple[str, ...], is_confirmed: Callable[[Revision], object]
) -> Problem | None:
    """Return why the revision does not count, or None if it does. Where there are approvers, only they accept."""
    if is_signed(revision, approvers) if approvers else is_confirmed(revision):
        return None
    paths = ", ".join(item.path for item in revision.paths[:5])
    waived = ", ".join([test for tests in revision.waived.values() for test in tests][:5])
    what = paths or waived or revision.test_command or revision.package or "lost tests"
    noun, command = ("waiver", "waive") if waived else ("revision", "revise")
    subject = f"the {noun} '{revision.reason}' by {revision.by} ({what})"
    if approvers:
        hint = f'have an approver make it (git lot {command} -m "<why>")'
        return Problem(Code.REVISION_UNACCEPTED, f"{subject} is not signed by an approver", hint)
    hint = "read it (git lot show <commit>), then run this again with --accept-revisions"
    return Problem(Code.REVISION_UNACCEPTED, f"{subject} was not confirmed at a terminal in this clone", hint)
