"""Finding the other lot, when one conflicts with those before it or fails only on top of them."""

from collections.abc import Mapping
from itertools import islice

from msgspec.structs import replace

from git_lot.judging.policy import Policy
from git_lot.judging.request import Request
from git_lot.landing.already_landed import recent_commits
from git_lot.landing.evaluations import Evaluation, Evaluations, Question
from git_lot.landing.offers import Offer
from git_lot.repo.merge import apply_change
from git_lot.repo.repository import Repository
from git_lot.rules.commits import Commit
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.problems import LotError

_MERGES_TRIED, _COMMITS_NAMED = 20, 3


def named(work: Commit | Offer) -> str:
    commit = work.commit if isinstance(work, Offer) else work
    lot = work.name if isinstance(work, Offer) else commit.trailers.get("Lot-Id")
    return f"{commit.oid[:10]} '{commit.subject}'" + (f" (lot '{lot}')" if lot else "")


def conflicting_commit(repo: Repository, commit: Commit, path: str, tip: CommitId | None) -> Commit | None:
    """The commit up to `tip` since which `commit` conflicts in that path, if it is a recent one."""
    objects = repo.objects

    def changes_path(other: Commit) -> bool:
        before = objects.tree(objects.tree_of(other.parent))
        return before.entry(path) != objects.tree(other.tree).entry(path)

    for other in islice(filter(changes_path, recent_commits(repo, commit.parent, tip)), _MERGES_TRIED):
        without = _applied(repo, commit, objects.tree_of(other.parent))
        if isinstance(without, str) or path not in without:
            return other
    return None


def target_moved_note(repo: Repository, commit: Commit, tip: CommitId | None) -> str:
    """For a sealed lot that fails on the target: what came between. To find out which would cost many runs."""
    since = repo.commits_between(commit.parent, tip) if repo.is_sealed(commit) else []
    if not since:
        return ""
    names = ", ".join(map(named, since[-_COMMITS_NAMED:]))
    more = f" and {len(since) - _COMMITS_NAMED} before" if len(since) > _COMMITS_NAMED else ""
    return f"{named(commit)} passed before the target got {names}{more}"


def _applied(repo: Repository, commit: Commit, onto: TreeId) -> TreeId | list[str]:
    return apply_change(repo, repo.objects.tree_of(commit.parent), commit.tree, onto)


class ClashSearch:
    """Runs the gates that a lot failed on fewer of the lots before it, to find the one that makes it fail."""

    def __init__(
        self, evaluations: Evaluations, policy: Policy, gates: set[str], before: Mapping[CommitId, Offer]
    ) -> None:
        """`before` has the lots that passed, in order, by their new commits. The first run starts at once."""
        self._evaluations, self._policy, self._gates, self._before = evaluations, policy, gates, before
        self._commit = policy.candidate.commits[0]
        builds_on = {self._commit.parent}
        for offer in reversed(list(before.values())):
            if offer.commit.oid in builds_on:
                builds_on.add(offer.commit.parent)
        self._others = [new for new, offer in before.items() if offer.commit.oid not in builds_on]
        self._alone = self._start(0, has_company=evaluations.pool.size > 1) if self._others else None

    def other_lot(self) -> Offer | None:
        """None if the lot fails without the others too. Nothing else may be started meanwhile."""
        if self._alone and self._evaluations.disturbed:
            self._alone = self._evaluations.confirmed(self._alone)
        if not _passes(self._alone):
            return None
        count = self._fewest_to_fail(self._evaluations.pool.size) or self._fewest_to_fail(1)
        return self._before[self._others[count - 1]] if count else None

    def _fewest_to_fail(self, jobs: int) -> int | None:
        """How many of the others it takes. None if that failure was not confirmed by a run of its own."""
        passing, failing = 0, len(self._others)
        failure: Evaluation | None = None
        while failing - passing > 1:
            parts = min(jobs + 1, failing - passing)
            counts = [passing + (failing - passing) * part // parts for part in range(1, parts)]
            started = [self._start(count, has_company=len(counts) > 1) for count in counts]
            for count, evaluation in zip(counts, started, strict=True):
                if not _passes(evaluation):
                    failing, failure = count, evaluation
                    break
                passing = count
            for evaluation in filter(None, started):
                evaluation.started.drop()
        if failure and self._evaluations.confirmed(failure).passes():
            return None
        return failing

    def _start(self, count: int, *, has_company: bool) -> Evaluation | None:
        """Judge the lot on the first `count` of the others and on what it builds on. None if it does not apply."""
        repo, lot, order = self._policy.repo, self._policy, list(self._before)
        left_out = self._others[count:]
        base = repo.objects.commit(left_out[0]).parent
        needed = [
            self._before[new].commit for new in order[order.index(left_out[0]) :] if new not in left_out
        ]
        trees = [repo.objects.tree_of(base)]
        for commit in [*needed, self._commit]:
            tree = _applied(repo, commit, trees[-1])
            if isinstance(tree, list):
                return None
            trees.append(tree)
        candidate = replace(
            lot.candidate,
            tree=trees[-1],
            base=base,
            base_tree=trees[-2],
            revisions=(*lot.revisions, *lot.waivers),
        )
        try:
            policy = Policy(repo, lot.ledger, candidate, receipts=lot.receipts)
        except LotError:
            return None
        request = Request(on="landing", gates=sorted(self._gates))
        what = f"'{self._commit.subject}' without {len(left_out)} of the lots before it"
        return self._evaluations.start(Question(what, policy, (), request), has_company=has_company)


def _passes(evaluation: Evaluation | None) -> bool:
    return evaluation is not None and evaluation.passes()
