"""Whether a pull request may be judged now: it is approved, and the forge shows no reason to refuse it."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from git_lot.gates.engine import Engine
from git_lot.judging.target import Target
from git_lot.landing.forges.forge import QUEUES_STATUS, Forge, PullRequest, Review, Status, is_named_by
from git_lot.landing.merge_queue.own_change import OwnChange, own_change
from git_lot.landing.merge_queue.pulls import QueuedPull, offers_for, titled
from git_lot.landing.offers import Source
from git_lot.landing.summary import shown_since
from git_lot.repo import remote as remotes
from git_lot.rules.ids import CommitId
from git_lot.rules.problems import Code, LotError

# How the queue's status begins. Each pass reads these, so they are all that it remembers.
WAITS, HELD, NEXT = "waits: ", "held: ", "is next: "
REFUSED = "the forge would not merge it: "
FORGE_SAYS = "the forge says: "
_BLOCKED = "the forge's own rules block it"


class PassedOver(Exception):
    """The pull request is not in the queue, or its status is to stay as it is."""


class Waits(PassedOver):
    """The pull request stays in the queue, and its status says why."""

    prefix = WAITS


class WaitsForParent(Waits):
    """It builds on another pull request that is still open."""


class WaitsForCheck(Waits):
    """A required check has not finished."""


class Held(Waits):
    """It waits for a reason that shows only in its turn, so its place does not replace that in its status."""

    prefix = HELD


class IsNext(Waits):
    """The queue has brought it up to date. Nothing may merge while its checks run, or it is behind again."""

    prefix = NEXT


def refusal(reason: str) -> LotError:
    return LotError.of(Code.PUSH_REJECTED, REFUSED + reason, "do as the forge says; a later pass tries again")


def _ref_of(pull: PullRequest) -> str:
    return f"refs/pull/{pull.number}/head" if pull.is_from_fork else f"refs/heads/{pull.head.ref}"


def _minutes_ago(minutes: int) -> datetime:
    return datetime.now(UTC) - timedelta(minutes=minutes)


class Admission:
    def __init__(self, engine: Engine, forge: Forge, target: Target, label: str) -> None:
        self._engine, self._repo, self._forge = engine, engine.repo, forge
        self._target, self._remote, self._label = target, target.remote or "", label
        self.rules = forge.rules(target.branch)
        self.open_pulls: Sequence[PullRequest] = ()
        self._commits: dict[CommitId, set[CommitId]] = {}  # by the head of an open pull request

    def admit(self, pull: PullRequest, tip: CommitId) -> QueuedPull:
        """Fetch the pull request and make its offers. Raise `PassedOver` if it is not to be judged now."""
        approvals = self._approvals(pull)
        if not remotes.fetch_commits(self._repo, self._remote, {_ref_of(pull): pull.head.sha}):
            raise PassedOver("its branch has just moved, or can't be fetched")
        # Not by its branch's name: what this clone has pending for a branch of that name is not part of it.
        source = Source(self._repo.objects.commit(pull.head.sha), f"refs/pull/{pull.number}/head")
        change = own_change(self._engine, source, self._target, tip)
        approvers = {
            login: review.id
            for login, review in approvals.items()
            if review.commit_id == pull.head.sha or self._is_update_of(review, pull, source, change, tip)
        }
        if not approvers:
            raise Waits(f"nobody with write access has approved its head, {pull.head.sha[:10]}")
        statuses = self._forge.statuses(pull.head.sha)
        standing = statuses.get(QUEUES_STATUS, Status())
        if change.rest:
            self._require_parents_landed(pull, change, tip)
            self._require_checks(pull, statuses, standing, is_up_to_date=change.base == tip)
            self._require_no_refusal(pull, len(approvals), standing)
        offers = offers_for(self._repo, pull, change, self.rules.styles)
        for offer in offers:
            since = shown_since(pull.body or "", offer.revisions)
            if offer.revisions and since is not None:
                offer.reviewed_by = ", ".join(login for login, review in approvers.items() if review > since)
        return QueuedPull(pull, source, change, approvers, offers, standing)

    def is_unchanged(self, queued: QueuedPull) -> bool:
        """Return True if it is still in the queue, with the same head and approvals."""
        now = self._forge.pull(queued.pull.number)
        try:
            reviews = {review.id for review in self._approvals(now).values()}
        except PassedOver:
            return False
        return now.head.sha == queued.pull.head.sha and reviews.issuperset(queued.approvers.values())

    def _approvals(self, pull: PullRequest) -> dict[str, Review]:
        """Return the approvals of any of its commits, by login. Raise if it is not ready for the queue."""
        if pull.state != "open":
            raise PassedOver("it has been merged" if pull.merged_at else "it has been closed")
        if pull.base.ref != self._target.branch or not pull.label(self._label):
            raise PassedOver("it has been taken out of the queue")
        if pull.draft:
            raise Waits("it is a draft")
        approvals, objectors = self._forge.opinions(pull)
        if objectors:
            raise Waits(f"{objectors[0]} asks for changes")
        if not approvals:
            raise Waits(f"nobody with write access has approved its head, {pull.head.sha[:10]}")
        return approvals

    def _is_update_of(
        self, review: Review, pull: PullRequest, source: Source, change: OwnChange, tip: CommitId
    ) -> bool:
        """Return True if nothing but the target has come into the branch since that review."""
        repo, approved = self._repo, CommitId(review.commit_id or "")
        if not re.fullmatch("[0-9a-f]{40}", approved):
            return False
        if not remotes.fetch_commits(repo, self._remote, {approved: approved}):
            return False
        earlier = own_change(
            self._engine, Source(repo.objects.commit(approved), source.ref), self._target, tip
        )
        if not change.is_part_of(earlier, titled(pull)):
            return False
        tree = change.applied_on(repo, tip)
        return not isinstance(tree, list) and tree == earlier.applied_on(repo, tip)

    def _require_parents_landed(self, pull: PullRequest, change: OwnChange, tip: CommitId) -> None:
        if change.outdated:
            rebase = f"git rebase --onto {self._target.branch} {change.outdated[:10]}"
            message = (
                f"it builds on {change.outdated[:10]}, which was amended before it landed; run: {rebase}"
            )
            raise LotError.of(Code.NOT_ACTIONABLE, message, "have its author do so")
        earlier = {offer.commit.oid for offer in change.rest[:-1]}
        # A stranger could hold up any pull request, by opening one for its first commit.
        others = [
            other
            for other in self.open_pulls
            if earlier and other.number != pull.number and other.base.ref == self._target.branch
            if not other.is_from_fork or other.user == pull.user
        ]
        older = [other for other in others if other.number < pull.number]
        remotes.fetch_commits(self._repo, self._remote, {_ref_of(other): other.head.sha for other in older})
        for other in others:
            # An older one may have got further commits since this one was branched off it.
            theirs = self._commits_of(other.head.sha, tip) if other in older else set()
            if other.head.sha in earlier or (theirs & earlier and pull.head.sha not in theirs):
                raise WaitsForParent(f"it builds on #{other.number}, which has not landed")

    def _commits_of(self, head: CommitId, tip: CommitId) -> set[CommitId]:
        if head not in self._commits and self._repo.objects.info(head):
            self._commits[head] = {commit.oid for commit in self._repo.commits_between(tip, head)}
        return self._commits.get(head, set())

    def _require_checks(
        self, pull: PullRequest, statuses: dict[str, Status], standing: Status, *, is_up_to_date: bool
    ) -> None:
        """Raise unless the other checks that the forge requires have passed."""
        patterns = [pattern for pattern in self.rules.checks if pattern != QUEUES_STATUS]
        others = self._forge.other_checks(pull.head.sha) if patterns else {}
        # With checks that we may not read, only a try shows whether they have passed.
        was_tried = others is None and standing.text.startswith(HELD + FORGE_SAYS)
        if was_tried and not standing.is_older_than(_minutes_ago(10)):
            raise PassedOver(standing.text.removeprefix(HELD))
        states = {name: status.state for name, status in ((others or {}) | statuses).items()}
        states[QUEUES_STATUS] = "success"
        unfinished = []
        for pattern in patterns:
            named = {name: state for name, state in states.items() if is_named_by(name, pattern)}
            if not named and others is not None:
                named = {pattern: "pending"}
            if failed := [name for name, state in named.items() if state not in ("success", "pending")]:
                raise Waits(f"the required check '{failed[0]}' has failed")
            unfinished += [name for name, state in named.items() if state == "pending"]
        if unfinished:
            is_next = is_up_to_date and standing.text.startswith(NEXT)
            kind = IsNext if is_next and not standing.is_older_than(_minutes_ago(60)) else WaitsForCheck
            raise kind(f"the required check '{unfinished[0]}' has not finished")

    def _require_no_refusal(self, pull: PullRequest, approvals: int, standing: Status) -> None:
        rules = self.rules
        if rules.refusal or not rules.styles:
            raise refusal(rules.refusal or "it allows no method of merging")
        if approvals < rules.approvals:
            raise Waits(f"it has {approvals} of the {rules.approvals} approvals that the forge asks for")
        if rules.requires(QUEUES_STATUS):
            # Each try takes two statuses then, of which GitHub allows 1,000.
            changed = datetime.fromisoformat(pull.updated_at) if pull.updated_at else _minutes_ago(60)
            is_due = standing.is_older_than(max(changed, _minutes_ago(60)))
            if standing.text.startswith(REFUSED) and not is_due:
                raise PassedOver(f"{standing.text}; it is tried again when it changes, or after an hour")
        elif pull.mergeable_state == "blocked":
            # GitHub says this also to an account that may merge all the same, so it is tried in the end.
            is_known = standing.text == HELD + _BLOCKED and standing.created_at
            if not (is_known and standing.is_older_than(_minutes_ago(60))):
                raise Held(_BLOCKED)
