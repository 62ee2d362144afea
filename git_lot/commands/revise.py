"""`revise`: accept changed contract paths as they stand, and the tests that were lost, as this lot's rules."""

from collections.abc import Callable

from git_lot.commands.context import Context
from git_lot.judging.policy import chosen_gate
from git_lot.ledger.intents import finish_intents
from git_lot.plans.consent import recorded_already, require_current_values, require_right_to_revise
from git_lot.plans.revising import Draft, ReviseOptions, draft_revision
from git_lot.plans.verdicts import open_workspace, record_revision
from git_lot.rules.problems import Code, LotError
from git_lot.rules.results import Revised, collecting


def revise(context: Context, options: ReviseOptions, confirm: Callable[[Draft], bool] | None) -> Revised:
    """Work out the revision and record it. `confirm` asks the user, and is None without a terminal."""
    result = Revised()
    with collecting(result):
        finish_intents(context.repo, context.ledger)
        workspace = open_workspace(*context, options.to, amend=options.amend, staged=options.staged)
        result.lot, result.base, result.tree = workspace.name, workspace.base.commit, workspace.tree
        result.binding, result.revision = workspace.binding, recorded_already(workspace, options)
        if result.revision:
            return result
        if options.test_command:
            chosen_gate(options.test_command, "")
        require_right_to_revise(workspace, options.reason, "revise -m")
        require_current_values(workspace, options, at_terminal=confirm is not None)
        draft = draft_revision(workspace, context.progress, options)
        result.lost, result.notes = draft.lost, draft.notes
        if draft.is_empty:
            hint = 'if you changed the contract: git lot revise -m "<why>" .lot/'
            message = "no protected file was changed, and no test was lost"
            raise LotError.of(Code.NOTHING_TO_REVISE, message, hint)
        ask = confirm if options.previous is None else None
        if ask and not ask(draft):
            raise LotError.of(Code.DECLINED, "nothing was revised", "run it again when you want to")
        record_revision(workspace, draft.revision, result, confirmed=ask is not None)
    return result
