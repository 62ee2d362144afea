"""`revise`: accept changed contract paths as they stand, and the tests that were lost, as this lot's rules."""

from collections.abc import Callable

from git_lot.judging.policy import chosen_gate
from git_lot.ledger.intents import finish_intents
from git_lot.ledger.ledger import Ledger
from git_lot.plans.consent import recorded_already, require_current_values, require_right_to_revise
from git_lot.plans.revising import Draft, ReviseOptions, draft_revision
from git_lot.plans.verdicts import open_workspace, record_revision
from git_lot.repo.repository import Repository
from git_lot.rules.problems import Code, LotError
from git_lot.rules.progress import Progress
from git_lot.rules.results import Revised, collecting


def revise(
    repo: Repository,
    ledger: Ledger,
    progress: Progress,
    request: ReviseOptions,
    confirm: Callable[[Draft], bool] | None,
) -> Revised:
    """`confirm` asks the user at a terminal; None if there is none."""
    result = Revised()
    with collecting(result):
        finish_intents(repo, ledger)
        workspace = open_workspace(
            repo, ledger, progress, request.to, amend=request.amend, staged=request.staged
        )
        result.lot, result.base, result.tree = workspace.name, workspace.base.commit, workspace.tree
        result.binding, result.revision = workspace.binding, recorded_already(workspace, request)
        if result.revision:
            return result
        if request.test_command:
            chosen_gate(request.test_command, "")
        require_right_to_revise(workspace, request.reason, "revise -m")
        require_current_values(workspace, request, at_terminal=confirm is not None)
        draft = draft_revision(workspace, progress, request)
        result.lost, result.notes = draft.lost, draft.notes
        if draft.is_empty:
            hint = 'the contract is revised only by name: git lot revise -m "<why>" .lot/'
            raise LotError.of(
                Code.NOTHING_TO_REVISE, "no protected file was changed, and no test was lost", hint
            )
        ask = confirm if request.previous is None else None
        if ask and not ask(draft):
            raise LotError.of(Code.DECLINED, "nothing was revised", "run it again when you want to")
        record_revision(workspace, draft.revision, result, confirmed=ask is not None)
    return result
