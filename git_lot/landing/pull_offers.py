"""A pull request as what the queue can judge: its sealed commits, or else one commit with its whole change."""

from collections.abc import Collection

from msgspec import Struct

from git_lot.gates.engine import Engine
from git_lot.judging.target import Target
from git_lot.landing.forges.forge import Forge, MergeStyle, PullRequest
from git_lot.landing.offers import Offer, Options, Source, as_one_change, offers_of
from git_lot.landing.sealing import Sealed, lot_key
from git_lot.landing.summary import shown_since
from git_lot.repo import remote as remotes
from git_lot.repo.repository import Repository
from git_lot.repo.signing import write_commit
from git_lot.rules.commits import Commit, mentioned, one_line, with_trailers, without_ours
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.landings import Landing
from git_lot.rules.problems import Code, Problem
from git_lot.rules.revisions import Revision


class QueuedPull(Struct):
    """A pull request in the queue."""

    pull: PullRequest
    source: Source
    commits: list[Commit]  # its own, beyond the target
    offers: list[Offer]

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
        return Landing(pull.head.sha, titled(pull, pull.title), "failed", pull_request=pull.number)


class JudgedPull(Struct):
    """A pull request that has been judged."""

    queued: QueuedPull
    onto: TreeId  # the tree that it was judged on
    landing: Landing
    sealed: list[Sealed] = []
    problems: list[Problem] = []
    accepted: list[Revision] = []  # once it merges


def approval_of(forge: Forge, pull: PullRequest, branch: str, label: str) -> tuple[dict[str, int], str]:
    """Return who approved its head, with the ids of their reviews; or nobody, and why the queue passes it over."""
    if pull.state != "open":
        return {}, "it has been merged" if pull.merged_at else "it has been closed"
    if pull.base.ref != branch or not pull.label(label):
        return {}, "it has been taken out of the queue"
    if pull.draft:
        return {}, "it is a draft"
    approvers, objectors = forge.reviewers(pull)
    if objectors:
        return {}, f"{objectors[0]} asks for changes"
    if not approvers:
        return {}, f"nobody with write access has approved its head, {pull.head.sha[:10]}"
    return approvers, ""


def fetch_pull(
    engine: Engine,
    pull: PullRequest,
    approvers: dict[str, int],
    target: Target,
    tip: CommitId,
    styles: Collection[MergeStyle],
) -> QueuedPull | None:
    """Fetch a pull request and make its offers. Return None if the remote's ref is not at the approved head."""
    repo = engine.repo
    ref = f"refs/pull/{pull.number}/head" if pull.is_from_fork else f"refs/heads/{pull.head.ref}"
    if not remotes.fetch_commit(repo, target.remote or "", ref, pull.head.sha):
        return None
    # Not by its branch's name: what this clone has pending for a branch of that name is not part of it.
    source = Source(repo.objects.commit(pull.head.sha), f"refs/pull/{pull.number}/head")
    offers = offers_of(repo, engine.ledger, [source], target, tip, Options(adopt=True))[source]
    commits = [offer.commit for offer in offers]
    are_lots = all(repo.is_sealed(offer.commit) and not offer.landed_as for offer in offers)
    if offers and (pull.is_from_fork or not are_lots or (len(offers) > 1 and "rebase" not in styles)):
        offers = [_squashed(repo, pull, offers, repo.merge_base(tip, pull.head.sha))]
    for offer in offers:
        since = shown_since(pull.body or "", offer.revisions)
        if offer.revisions and since is not None:
            offer.reviewed_by = ", ".join(login for login, review in approvers.items() if review > since)
    return QueuedPull(pull, source, commits, offers)


def titled(pull: PullRequest, subject: str) -> str:
    return f"{subject.removesuffix(f' (#{pull.number})')} (#{pull.number})"


def _squashed(repo: Repository, pull: PullRequest, stack: list[Offer], base: CommitId | None) -> Offer:
    """Write one commit with the pull request's whole change, and return it as an offer."""
    new = [offer.commit for offer in stack if not offer.landed_as]
    own = [commit for commit in new if len(commit.parents) < 2]
    messages = [without_ours(commit.message) for commit in own]
    if len(own) != 1:
        messages.insert(0, one_line(pull.title))
    subject, _, text = "\n\n".join(messages).partition("\n")
    plans = list(dict.fromkeys(name for commit in new for name in mentioned(commit.message, "Lot-Plan")))
    message = with_trailers(f"{titled(pull, subject)}\n{text}", {"Lot-Plan": plans[0]} if plans else {})
    head = stack[-1].commit
    squash = write_commit(repo, head.tree, base, message, own[0] if own else head, sign=False)
    offer = Offer(repo.objects.commit(squash), pull.head.ref, lot_key(head.oid))
    offer.named_receipts, offer.revisions = as_one_change(repo, stack)
    if base is None:
        offer.problems = (Problem(Code.CONFLICT, "it has no history in common with the target", "rebase it"),)
    elif len(plans) > 1:
        message = f"the named lots '{plans[0]}' and '{plans[1]}' can't be squashed into one commit"
        offer.problems = (Problem(Code.NOT_ACTIONABLE, message, "give each a pull request of its own"),)
    return offer
