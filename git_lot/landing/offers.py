"""The commits that are offered for landing, and what each carries."""

from collections.abc import Sequence

from msgspec import Struct

from git_lot.judging.target import Target, short_name
from git_lot.landing.already_landed import landed_as
from git_lot.landing.sealing import lot_key
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.receipts import Receipts, fetched_receipts, unsealed
from git_lot.ledger.rewritten import receipts_behind
from git_lot.repo import remote as remotes
from git_lot.repo.history import full_ref_name
from git_lot.repo.repository import Repository
from git_lot.rules.commits import Commit, mentioned
from git_lot.rules.digests import digest
from git_lot.rules.ids import CommitId
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.receipts import Receipt
from git_lot.rules.revisions import Revision

_ADOPT = "judge and seal it as it stands: git lot land --adopt"


class Options(Struct, frozen=True, kw_only=True):
    adopt: bool = False
    pick: bool = False
    batch: bool = False
    review: bool = False
    queue: bool = False
    label: str = "land"  # of the pull requests that `queue` takes
    dry_run: bool = False
    accept_revisions: bool = False
    accept: tuple[str, ...] = ()  # the lots, branches or commits whose revisions alone are accepted
    jobs: int = 1
    cluster: str | None = None  # the address of a Dask scheduler


class Source(Struct, frozen=True):
    """A branch or commit that the user named."""

    commit: Commit
    ref: str | None  # its full name, if it was named by one

    @property
    def is_local(self) -> bool:
        return bool(self.ref and (self.ref == "HEAD" or self.ref.startswith("refs/heads/")))


class Offer(Struct):
    """A commit that is to land, with the evidence and revisions that it brings."""

    commit: Commit
    name: str
    key: str
    landed_as: CommitId | None = None
    receipt: Receipt | None = None  # its own, if it is still sealed
    receipt_blob: str = ""
    named_receipts: Sequence[Receipt] = ()  # its own, or else those of the commits that it was made from
    revisions: tuple[Revision, ...] = ()
    problems: tuple[Problem, ...] = ()
    reviewed_by: str = ""  # who approved it on a forge, with its revisions in sight


Stacks = dict[Source, list[Offer]]  # oldest first; a commit that two sources share is one offer


def sources_of(repo: Repository, revisions: Sequence[str], *, pick: bool) -> list[Source]:
    found = []
    for revision in revisions or ["HEAD"]:
        if pick and ".." in revision:
            older, newer = (repo.resolve(end or "HEAD").oid for end in revision.split("..", 1))
            found += [Source(commit, None) for commit in repo.commits_between(older, newer)]
        else:
            ref = full_ref_name(repo, revision)
            oid = ref and repo.ref(f"{ref}^{{commit}}")  # This starts no process.
            found.append(Source(repo.objects.commit(oid) if oid else repo.resolve(revision), ref))
    return found


def offers_of(
    repo: Repository,
    ledger: Ledger,
    sources: Sequence[Source],
    target: Target,
    tip: CommitId | None,
    options: Options,
) -> Stacks:
    """Return the commits that each source has beyond the tip, and mark those that have landed in another form."""
    commits = {source: _commits_to_land(repo, source.commit, target, tip, options.pick) for source in sources}
    receipts = fetched_receipts(repo, [commit for stack in commits.values() for commit in stack])
    offers: dict[CommitId, Offer] = {}
    for source, stack in commits.items():
        for commit in stack:
            if commit.oid not in offers:
                offers[commit.oid] = _offer(repo, ledger, receipts, source, commit, options.adopt)
        if tip and stack:
            keys = {commit.oid: offers[commit.oid].key for commit in stack}
            for oid, holder in landed_as(repo, stack, keys, tip).items():
                offers[oid].landed_as = holder
    return {source: [offers[commit.oid] for commit in stack] for source, stack in commits.items()}


def as_one_change(repo: Repository, stack: Sequence[Offer]) -> tuple[list[Receipt], tuple[Revision, ...]]:
    """Return the receipts and revisions of a whole branch. Those of plain commits came with `land --review`."""
    receipts = receipts_behind(repo, Receipts(repo), [offer.commit for offer in stack])
    revisions = [revision for receipt in receipts for revision in receipt.evidence.revisions]
    revisions += [revision for offer in stack for revision in offer.revisions]
    return receipts, tuple({digest(revision): revision for revision in revisions}.values())


def _commits_to_land(
    repo: Repository, commit: Commit, target: Target, tip: CommitId | None, pick: bool
) -> list[Commit]:
    remotes.connect(repo, target.remote, tip, commit.oid)
    if commit.parents == (tip,):
        return [commit]
    if pick:
        return [] if tip and repo.is_ancestor(commit.oid, tip) else [commit]
    # From the merge base: where clocks were wrong, git takes some of the tip's commits for new ones.
    return repo.commits_between(tip and repo.merge_base(tip, commit.oid), commit.oid)


def _offer(
    repo: Repository, ledger: Ledger, receipts: Receipts, source: Source, commit: Commit, adopt: bool
) -> Offer:
    is_sealed = repo.is_sealed(commit) and bool(commit.trailers.get("Lot-Key"))
    # An amended commit is other work than the one whose key it still carries.
    key = commit.trailers["Lot-Key"] if is_sealed else lot_key(commit.oid)
    name = commit.trailers.get("Lot-Id") or (short_name(source.ref) if source.ref else commit.oid[:10])
    offer = Offer(commit, name, key)
    if len(commit.parents) > 1:
        hint = "rebase the branch, or fold it into one commit: git lot done --squash"
        offer.problems = (unsealed(commit, hint),)
    elif is_sealed:
        _read_receipt(receipts, offer, adopt)
    elif not adopt:
        offer.problems = (unsealed(commit, _ADOPT),)
    if offer.receipt:
        offer.named_receipts, offer.revisions = [offer.receipt], offer.receipt.evidence.revisions
    elif not offer.problems:
        _inherit_revisions(repo, ledger, receipts, source, offer)
    return offer


def _read_receipt(receipts: Receipts, offer: Offer, adopt: bool) -> None:
    try:
        if blob := receipts.blob(offer.commit):
            offer.receipt, offer.receipt_blob = receipts.of(offer.commit), blob[0]
    except LotError as error:
        if error.code is not Code.EVIDENCE_MISMATCH:
            offer.problems = error.problems
        elif not adopt:
            offer.problems = (Problem(error.code, str(error), _ADOPT),)


def _inherit_revisions(
    repo: Repository, ledger: Ledger, receipts: Receipts, source: Source, offer: Offer
) -> None:
    """Give the offer the revisions of the commit that it was made from, and those made here for it since."""
    message = offer.commit.message
    if mentioned(message, "Lot-Revised") or mentioned(message, "Lot-Plan"):
        offer.named_receipts = receipts.named_in([offer.commit])
    found = list(ledger.committed_revisions(mentioned(message, "Lot-Key")).values())
    found = found or [revision for receipt in offer.named_receipts for revision in receipt.evidence.revisions]
    pending = ledger.pending_revisions(repo.worktree_id, source.ref)
    offer.revisions = (*found, *(item.revision for item in pending if item.is_from_branch))
