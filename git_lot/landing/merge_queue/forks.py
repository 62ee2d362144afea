"""Judging a fork's pull request, whose author could not otherwise run code on this machine."""

import os
import sys
from pathlib import Path

import msgspec
from msgspec.structs import replace

import git_lot
from git_lot.gates.confinement import run_confined
from git_lot.gates.engine import Engine
from git_lot.gates.sandbox import bubblewrap_fault, uses_bubblewrap
from git_lot.judging.policy import Policy, committed_candidate
from git_lot.judging.target import Target
from git_lot.landing.applying import apply_commit
from git_lot.landing.forges.forge import Forge
from git_lot.landing.merge_queue.own_change import merged_by_git
from git_lot.landing.merge_queue.pulls import JudgedPull, QueuedPull
from git_lot.landing.sealing import receipt_for, write_sealed
from git_lot.repo import lfs
from git_lot.repo.repository import Repository
from git_lot.repo.signing import write_commit
from git_lot.repo.throwaway import throwaway_clone
from git_lot.rules.commits import Commit, without_ours
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.results import Judgement

FORK_ADVICE = (
    "A fork's code runs only in a sandbox with no network and no home directory. Where that won't do, "
    "a maintainer who has read it can push it to a branch of this repository, and open a pull request for that."
)
_HINT = "read it, then push it to a branch of the repository itself, and open a pull request for that"


def judge_fork(engine: Engine, forge: Forge, queued: QueuedPull, target: Target, tip: CommitId) -> JudgedPull:
    """Judge a fork's pull request by running all of `verify` in a sandbox. Only its JSON comes out."""
    repo, (offer,) = engine.repo, queued.offers
    commit, onto = offer.commit, repo.objects.tree_of(tip)
    judged = JudgedPull(queued, onto, queued.new_landing(), problems=list(offer.problems))
    tree = apply_commit(repo, commit, onto)
    if judged.problems or tree == onto:
        return judged
    if isinstance(tree, list):
        message = f"it conflicts with the target in: {', '.join(tree[:5])}"
        judged.problems = [Problem(Code.CONFLICT, message, "have its author resolve that")]
        return judged
    if queued.change.landed:
        if merged_by_git(repo, queued.pull.head.sha, tip) != tree:
            rebase = f"git rebase --onto {target.branch} {queued.change.landed[-1].commit.oid[:10]}"
            message = (
                f"its first commits have landed, and only its author can take them out of a fork: {rebase}"
            )
            judged.problems = [Problem(Code.NOT_ACTIONABLE, message, "have its author do so")]
            return judged
        commit = repo.objects.commit(write_commit(repo, tree, tip, commit.message, commit, sign=False))
    fork = forge.fork_of(queued.pull)
    fork_url = f"{fork.site}/{fork.full_name}.git" if fork else None
    try:
        with engine.progress.activity(f"judging '{commit.subject}' in a sandbox"):
            judgement = _verify(repo, commit, target, tip, tree, forge.token, fork_url)
    except LotError as error:
        judged.problems = list(error.problems)
        return judged
    judged.landing.gates, judged.landing.flaky = judgement.gates, judgement.flaky
    hint = f"the sandbox keeps no log; to run it here, {_HINT}"
    judged.problems = [replace(item, hint=hint) if item.gate else item for item in judgement.problems]
    if not judged.problems:
        policy = Policy(repo, engine.ledger, committed_candidate(tip, onto, tree, [commit], ()))
        receipt = receipt_for(policy, judgement, offer.name, offer.key, None)
        judged.sealed = [write_sealed(repo, receipt, tip, without_ours(commit.message), commit, sign=False)]
    return judged


def _verify(
    repo: Repository,
    commit: Commit,
    target: Target,
    tip: CommitId,
    tree: TreeId,
    token: str,
    fork_url: str | None,
) -> Judgement:
    if not uses_bubblewrap(repo):
        fault = bubblewrap_fault()
        reason = f"bubblewrap can't be used: {fault}" if fault else "'lot.sandbox' is 'none'"
        message = f"it is from a fork, whose code runs only in a sandbox, but {reason}"
        mend = (
            "run the queue where bubblewrap 0.11 or later works" if fault else "set 'lot.sandbox' to 'auto'"
        )
        raise LotError.of(Code.COMMAND_DENIED, message, f"{mend}; or {_HINT}")
    packages = [Path(git_lot.__file__).parent, Path(msgspec.__file__).parents[1]]
    env = {"PYTHONPATH": os.pathsep.join(map(str, (packages[0].parent, packages[1])))}
    argv = [sys.executable, "-P", "-c", "from git_lot.cli.entry import main; main()"]
    argv += ["verify", "--json", "--commit", commit.oid, "--to", target.branch]
    with throwaway_clone(repo, target.remote or "", target.branch, tip, commit) as clone:
        lfs.copy_objects(repo, tip, tree, clone / ".git/lfs", fork_url)
        output, errors = run_confined(repo, clone, argv, env, packages, token)
    try:
        judgement = msgspec.json.decode(output, type=Judgement)
        if judgement.problems or (judgement.tree, judgement.base, judgement.partial) == (tree, tip, False):
            return judgement
    except msgspec.DecodeError:
        pass
    message = f"the sandbox for a fork's code gave no verdict: {errors[-300:]}"
    raise LotError.of(Code.PREPARE_FAILED, message, _HINT)
