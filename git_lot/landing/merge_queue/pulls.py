"""A pull request as what the queue can judge: its sealed commits, or else one commit with its whole change."""

from msgspec import Struct

from git_lot.landing.forges.forge import MergeStyle, PullRequest, Status
from git_lot.landing.merge_queue.own_change import OwnChange
from git_lot.landing.offers import Offer, Source, as_one_change
from git_lot.landing.sealing import Sealed, lot_key
from git_lot.repo.repository import Repository
from git_lot.repo.signing import write_commit
from git_lot.rules.commits import Commit, mentioned, one_line, with_trailers, without_ours
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.landings import Landing
from git_lot.rules.problems import Code, Problem
from git_lot.rules.revisions import Revision

# These put each commit on the target.
LINEAR_STYLES: tuple[MergeStyle, ...] = ("rebase", "fast-forward-only")


class QueuedPull(Struct):
    """A pull request in the queue."""

    pull: PullRequest
    source: Source
    change: OwnChange
    approvers: dict[str, int]  # login -> the id of the review
    offers: list[Offer]
    status: Status  # the queue's, as it stood

    @property
    def commits(self) -> list[Commit]:
        """Return all its commits that the target lacks."""
        return [offer.commit for offer in (*self.change.landed, *self.change.rest)]

    @property
    def oids(self) -> set[CommitId]:
        return {commit.oid for commit in self.commits}

    def can_go_with(self, other: "QueuedPull") -> bool:
        """Return True if both can be judged at once: neither is a fork's, and they share no work."""
        if self.pull.is_from_fork or other.pull.is_from_fork:
            return False
        keys = {offer.key for offer in self.offers}
        return self.oids.isdisjoint(other.oids) and keys.isdisjoint(offer.key for offer in other.offers)

    def new_landing(self) -> Landing:
        """Return its line in the result, which counts as failed until it is settled."""
        pull = self.pull
        return Landing(pull.head.sha, titled(pull), "failed", pull_request=pull.number)


class JudgedPull(Struct):
    """A pull request that has been judged."""

    queued: QueuedPull
    onto: TreeId  # the tree that it was judged on
    landing: Landing
    sealed: list[Sealed] = []
    problems: list[Problem] = []
    accepted: list[Revision] = []  # once it merges


def offers_for(
    repo: Repository, pull: PullRequest, change: OwnChange, styles: set[MergeStyle]
) -> list[Offer]:
    """Return the pull request's sealed commits if they can land one by one, or else its change as one commit."""
    offers = change.rest
    are_lots = all(repo.is_sealed(offer.commit) and not offer.landed_as for offer in offers)
    keeps_commits = len(offers) == 1 or not styles.isdisjoint(LINEAR_STYLES)
    if offers and (pull.is_from_fork or not are_lots or not keeps_commits):
        return [_squashed(repo, pull, change)]
    return offers


def titled(pull: PullRequest) -> str:
    """Return the subject of the commit that the forge makes. A title that looks like a trailer is quoted."""
    title = with_trailers(one_line(pull.title), {}).strip()
    return f"{title.removesuffix(f' (#{pull.number})')} (#{pull.number})"


def text_below_title(pull: PullRequest, message: str) -> str:
    """Return a commit's message, without its subject if the title says the same."""
    subject, _, text = message.partition("\n")
    return (text if subject in (pull.title, titled(pull)) else message).strip()


def _squashed(repo: Repository, pull: PullRequest, change: OwnChange) -> Offer:
    """Write one commit with the pull request's own change, and return it as an offer."""
    head, own = change.rest[-1].commit, change.commits
    text = text_below_title(pull, "\n\n".join(without_ours(commit.message) for commit in own))
    plans = list(dict.fromkeys(name for commit in own for name in mentioned(commit.message, "Lot-Plan")))
    message = with_trailers(f"{titled(pull)}\n\n{text}", {"Lot-Plan": plans[0]} if plans else {})
    parent = change.base
    if change.before != repo.objects.tree_of(parent):
        parent = repo.git.as_stand_in().commit_tree(change.before, parent, "What has landed")
    squash = write_commit(repo, change.after, parent, message, own[0] if own else head, sign=False)
    offer = Offer(repo.objects.commit(squash), pull.head.ref, lot_key(head.oid))
    offer.named_receipts, offer.revisions = as_one_change(repo, change.rest)
    if change.base is None:
        offer.problems = (Problem(Code.CONFLICT, "it has no history in common with the target", "rebase it"),)
    elif len(plans) > 1:
        message = f"the named lots '{plans[0]}' and '{plans[1]}' can't be squashed into one commit"
        offer.problems = (Problem(Code.NOT_ACTIONABLE, message, "give each a pull request of its own"),)
    return offer
