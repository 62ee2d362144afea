"""`verify --commit`: judge a commit as it would land."""

from contextlib import closing

from git_lot.commands.context import Context
from git_lot.commands.verify import VerifyOptions
from git_lot.gates.cluster.opening import open_engine
from git_lot.judging.evaluate import evaluate
from git_lot.judging.policy import Policy, committed_candidate
from git_lot.judging.request import Request
from git_lot.judging.target import Target, choose_target, merge_base_with, no_target
from git_lot.ledger.receipts import fetched_receipts
from git_lot.ledger.rewritten import receipts_behind
from git_lot.plans.checks import CommitCheck
from git_lot.repo import remote as remotes
from git_lot.repo.merge import apply_change
from git_lot.repo.repository import Repository
from git_lot.rules.commits import Commit, mentioned
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.problems import Code, LotError
from git_lot.rules.results import Judgement, collecting
from git_lot.scheduling.runs import Conditions


def verify_commit(context: Context, revision: str, options: VerifyOptions) -> Judgement:
    repo, ledger = context.repo, context.ledger
    result = Judgement(expect=options.expect or "green", partial=bool(options.gates))
    with collecting(result), closing(open_engine(*context, options.cluster)) as engine:
        commit = repo.resolve(revision)
        result.commit, result.tree = commit.oid, commit.tree
        result.lot = commit.trailers.get("Lot-Id", revision)
        target = choose_target(repo, options.to, ask=True)
        result.target = target.name
        tree, commits = _on_target(repo, target, commit, result)
        claiming = [
            c for c in commits if mentioned(c.message, "Lot-Plan") or mentioned(c.message, "Lot-Revised")
        ]
        receipts = receipts_behind(repo, fetched_receipts(repo, claiming, target.remote), commits)
        candidate = committed_candidate(
            result.base, repo.objects.tree_of(result.base), tree, commits, receipts
        )
        policy = Policy(
            repo, ledger, candidate, lambda item: options.accept_revisions or ledger.decision(item)
        )
        request = Request(gates=options.gates, conditions=Conditions(reuse=options.reuse))
        evaluate(engine, policy, [CommitCheck(repo, ledger, policy, receipts)], request, result)
    if result.commit:
        ledger.add_verdict(repo.worktree_id, result)
    return result


def _on_target(
    repo: Repository, target: Target, commit: Commit, result: Judgement
) -> tuple[TreeId, list[Commit]]:
    """Return the tree that landing the commit would give, and the commits that make the change. Sets the base."""
    tip = _fetch_tip(repo, target, result)
    # A CI clone may lack the history between the two.
    remotes.connect(repo, target.remote, tip, commit.oid)
    fork = merge_base_with(repo, target.name, tip, commit.oid)
    if fork == commit.oid:
        result.base, result.base_reason = commit.parent, f"its parent, since {target.name} has it"
        return commit.tree, repo.commits_between(commit.parent, commit.oid)
    result.base, result.base_reason = tip, target.name
    tree = apply_change(repo, repo.objects.tree_of(fork), commit.tree, repo.objects.tree_of(tip))
    if isinstance(tree, list):
        message = f"the commit conflicts with '{target.name}' in: {', '.join(tree[:5])}"
        raise LotError.of(Code.CONFLICT, message, f"rebase it on {target.name}")
    return tree, repo.commits_between(fork, commit.oid)


def _fetch_tip(repo: Repository, target: Target, result: Judgement) -> CommitId:
    tip = repo.ref(target.ref)
    try:
        tip = remotes.fetch_target(repo, target.remote, target.branch) if target.remote else tip
    except LotError as error:
        # A CI job may have been given its clone, and no right to fetch.
        if tip is None or error.code is not Code.REMOTE_FAILED:
            raise
        note = f"'{target.name}' could not be fetched, so its tip is the one that this clone has"
        result.notes.append(note)
    if tip is None:
        raise no_target(f"there is no branch '{target.name}'")
    return tip
