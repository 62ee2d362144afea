"""`verify`: judge the exact tree that would be committed."""

from git_lot.commands.advice import advice
from git_lot.commands.context import Context
from git_lot.commands.guesses import name_guesses
from git_lot.commands.upkeep import collect_if_due
from git_lot.plans.verdicts import JudgeOptions, judge_workspace, open_workspace
from git_lot.rules.problems import Code
from git_lot.rules.results import Judgement, collecting


class VerifyOptions(JudgeOptions, frozen=True, kw_only=True):
    to: str | None = None
    staged: bool = False
    accept_revisions: bool = False


def verify(context: Context, options: VerifyOptions) -> Judgement:
    result = Judgement()
    with collecting(result):
        workspace = open_workspace(*context, options.to, staged=options.staged)
        may_fail_early = options.reuse and not options.quick
        judge_workspace(workspace, context.progress, result, options, may_fail_early=may_fail_early)
        if not (result.problems or options.quick):
            result.notes = context.ledger.unsaid([*result.notes, *advice(workspace, result)])
        if options.quick and not (result.problems or options.is_outdated):
            result.notes.append("this is advice; 'git lot done' runs every test")
        if workspace.commits and not any(problem.code is Code.PRIOR_COMMIT for problem in result.problems):
            number = len(workspace.commits)
            result.notes.append(f"'git lot done' will need --squash, for {number} commit(s) since the base")
        if options.staged and result.tree == context.repo.objects.tree_of(workspace.head):
            result.notes.append("nothing is staged, so this is the tree of HEAD")
        collect_if_due(context.repo, context.ledger)
    if result.detected and result.problems:
        name_guesses(result, workspace.policy.gates)
    return result
