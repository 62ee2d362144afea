"""Which revisions a landing accepts, and in whose name."""

from collections.abc import Iterator, Sequence

from git_lot.judging.contracts import trust_in
from git_lot.judging.policy import Policy
from git_lot.landing.offers import Offer, Options, Source, Stacks
from git_lot.landing.sealing import ACCEPTED_BY_LANDING
from git_lot.ledger.ledger import Ledger
from git_lot.repo.repository import Repository
from git_lot.repo.signing import identity
from git_lot.rules.digests import digest
from git_lot.rules.ids import CommitId
from git_lot.rules.receipts import Acceptance
from git_lot.rules.results import Judgement
from git_lot.rules.revisions import Revision

_SHORTEST_ID = 4  # characters, as in git


class Acceptor:
    def __init__(self, repo: Repository, ledger: Ledger, options: Options) -> None:
        self._repo, self._ledger, self._options = repo, ledger, options
        self._commits: set[CommitId] = set()  # whose revisions the options accept
        self.waivers: list[Revision] = []  # that lots have passed with; they serve those behind too

    def choose(self, stacks: Stacks) -> Iterator[str]:
        """Find the commits whose revisions the options accept. Yield a note for each name that accepts nothing."""
        options = self._options
        if options.accept_revisions and not options.accept:
            self._commits |= {offer.commit.oid for stack in stacks.values() for offer in stack}
        for name in (name for names in options.accept for name in names.split(",")):
            lots = _lots_named(name, stacks)
            # Anyone can give a lot another's name, so a name that fits two accepts neither.
            widest = max(lots, key=len, default=set[CommitId]())
            if not lots:
                yield f"'{name}' is none of the lots to land, so it accepts nothing"
            elif all(commits <= widest for commits in lots):
                self._commits |= widest
            else:
                yield f"'{name}' fits several lots, so it accepts nothing; name a branch or commit"

    def is_confirmed(self, offers: Sequence[Offer], revision: Revision) -> bool:
        """Return True if the revision is accepted for every one of these lots."""
        # A push for review lands nothing, so its revisions are left to the reviewer.
        if self._options.review or revision in self.waivers or self._ledger.decision(revision):
            return True
        return all(
            offer.commit.oid in self._commits or (offer.reviewed_by and revision in offer.revisions)
            for offer in offers
        )

    def accept(self, offer: Offer, policy: Policy, judgement: Judgement) -> dict[Acceptance, Revision]:
        """Return the revisions of a passed lot that a review or the options let through, and keep its waivers."""
        waivers = [waiver for waiver in judgement.waivers if waiver not in self.waivers]
        self.waivers += waivers
        revisions = [*policy.revisions, *waivers]
        if not revisions or self._options.review or trust_in(self._repo, policy.base_tree).approvers:
            return {}
        accepted = self._acceptances(offer, revisions)
        for revision in accepted.values():
            if revision.kind == "waive" and not self._options.dry_run:
                with self._ledger.transaction():
                    self._ledger.decide(revision, True)
                    self._ledger.waivers.add(revision)
                    self._ledger.remember(ACCEPTED_BY_LANDING, revision, True)
        return accepted

    def _acceptances(self, offer: Offer, revisions: list[Revision]) -> dict[Acceptance, Revision]:
        if offer.reviewed_by:
            seen = [revision for revision in revisions if revision in offer.revisions]
            return {Acceptance(digest(revision), offer.reviewed_by, "review"): revision for revision in seen}
        if offer.commit.oid not in self._commits:
            return {}
        user = identity(self._repo)
        # The user's own, confirmed ones need no acceptance, so their commit can stay as it is.
        return {
            Acceptance(digest(revision), user, "landing"): revision
            for revision in revisions
            if revision.by != user or not self._ledger.decision(revision)
        }


def _lots_named(name: str, stacks: Stacks) -> list[set[CommitId]]:
    """Return the commits of each lot that the name fits: as a branch, else as a commit, else as a `Lot-Id`."""
    branches = [stack for source, stack in stacks.items() if _is_branch(name, source)]
    if branches:
        # Not those of another lot that the branch builds on.
        return [_commits_of(stack[-1].name if stack else "", stack) for stack in branches]
    commits = {offer.commit.oid for stack in stacks.values() for offer in stack}
    if len(name) >= _SHORTEST_ID and (found := [{oid} for oid in commits if oid.startswith(name)]):
        return found
    lots = [_commits_of(name, stack) for stack in stacks.values()]
    return [commits for commits in lots if commits]


def _is_branch(name: str, source: Source) -> bool:
    return source.ref in (name, f"refs/heads/{name}", f"refs/remotes/{name}")


def _commits_of(lot: str, stack: list[Offer]) -> set[CommitId]:
    return {offer.commit.oid for offer in stack if offer.name == lot}
