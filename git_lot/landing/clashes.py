"""Finding the other lot, when one conflicts with those before it or fails only on top of them."""

from collections.abc import Mapping
from itertools import islice

from msgspec.structs import replace

from git_lot.judging.policy import Policy
from git_lot.judging.request import Request
from git_lot.landing.already_landed import recent_commits
from git_lot.landing.applying import apply_commit
from git_lot.landing.evaluations import Evaluation, Evaluations
from git_lot.landing.offers import Offer
from git_lot.repo.repository import Repository
from git_lot.rules.commits import Commit
from git_lot.rules.ids import CommitId
from git_lot.rules.problems import LotError

_MERGES_TRIED, _COMMITS_NAMED = 20, 3


def describe(work: Commit | Offer) -> str:
    """Return a commit's short id, subject and lot, for a message."""
    commit = work.commit if isinstance(work, Offer) else work
    lot = work.name if isinstance(work, Offer) else commit.trailers.get("Lot-Id")
    return f"{commit.oid[:10]} '{commit.subject}'" + (f" (lot '{lot}')" if lot else "")


def conflicting_commit(repo: Repository, commit: Commit, path: str, tip: CommitId | None) -> Commit | None:
    """Return the recent commit up to `tip` since which `commit` conflicts in that path, or None."""
    objects = repo.objects

    def changes_path(other: Commit) -> bool:
        before = objects.tree(objects.tree_of(other.parent))
        return before.entry(path) != objects.tree(other.tree).entry(path)

    for other in islice(filter(changes_path, recent_commits(repo, commit.parent, tip)), _MERGES_TRIED):
        without = apply_commit(repo, commit, objects.tree_of(other.parent))
        if isinstance(without, str) or path not in without:
            return other
    return None


def target_moved_note(repo: Repository, commit: Commit, tip: CommitId | None) -> str:
    """Return a note on what the target got since a lot was sealed. To find the culprit would cost many runs."""
    since = repo.commits_between(commit.parent, tip) if repo.is_sealed(commit) else []
    if not since:
        return ""
    names = ", ".join(map(describe, since[-_COMMITS_NAMED:]))
    more = f" and {len(since) - _COMMITS_NAMED} before" if len(since) > _COMMITS_NAMED else ""
    return f"{describe(commit)} passed before the target got {names}{more}"


class ClashSearch:
    """Runs the gates that a lot failed on fewer of the lots before it, to find the one that makes it fail."""

    def __init__(
        self, evaluations: Evaluations, policy: Policy, gates: set[str], before: Mapping[CommitId, Offer]
    ) -> None:
        """Start the first run. `before` has the lots that passed, in order, by their new commits."""
        self._evaluations, self._policy, self._gates, self._before = evaluations, policy, gates, before
        self._commit = policy.candidate.commits[0]
        builds_on = {self._commit.parent}
        for offer in reversed(list(before.values())):
            if offer.commit.oid in builds_on:
                builds_on.add(offer.commit.parent)
        self._others = [new for new, offer in before.items() if offer.commit.oid not in builds_on]
        self._without_others = self._start(0, has_company=evaluations.pool.size > 1) if self._others else None

    def other_lot(self) -> Offer | None:
        """Return the lot that makes this one fail, or None if it fails by itself. Start nothing meanwhile."""
        if self._without_others and self._evaluations.disturbed:
            self._without_others = self._evaluations.confirmed(self._without_others)
        if not (self._without_others and self._without_others.passes()):
            return None
        passing, failing = 0, len(self._others)  # On how many of the others it is known to pass, and to fail.
        jobs = 1 if self._evaluations.disturbed else self._evaluations.pool.size
        while (gap := failing - passing) > 1:
            counts = sorted({passing + gap * part // (jobs + 1) for part in range(1, jobs + 1)} - {passing})
            started = [self._start(count, has_company=jobs > 1) for count in counts]
            for count, evaluation in zip(counts, started, strict=True):
                if not (evaluation and evaluation.passes()):
                    failing = count
                    break
                passing = count
            for evaluation in filter(None, started):
                evaluation.started.drop()
        return self._before[self._others[failing - 1]]

    def _start(self, count: int, *, has_company: bool) -> Evaluation | None:
        """Judge the lot on the first `count` others and on what it builds on. Return None if it doesn't apply."""
        repo, lot, order = self._policy.repo, self._policy, list(self._before)
        left_out = self._others[count:]
        base, later = repo.objects.commit(left_out[0]).parent, order[order.index(left_out[0]) :]
        needed = [self._before[new].commit for new in later if new not in left_out]
        trees = [repo.objects.tree_of(base)]
        for commit in [*needed, self._commit]:
            tree = apply_commit(repo, commit, trees[-1])
            if isinstance(tree, list):
                return None
            trees.append(tree)
        revisions = (*lot.revisions, *lot.waivers)
        candidate = replace(
            lot.candidate, tree=trees[-1], base=base, base_tree=trees[-2], revisions=revisions
        )
        try:
            policy = Policy(repo, lot.ledger, candidate, receipts=lot.receipts)
        except LotError:
            return None
        request = Request(on="landing", gates=sorted(self._gates))
        what = f"'{self._commit.subject}' without {len(left_out)} of the lots before it"
        return self._evaluations.start(what, policy, (), request, has_company=has_company)
