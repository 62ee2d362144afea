"""A pull request's own change: what is left without the commits that have landed in another form."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from git_lot.gates.engine import Engine
from git_lot.judging.target import Target
from git_lot.landing.already_landed import RecentChanges
from git_lot.landing.offers import Offer, Options, Source, offers_of
from git_lot.repo import remote as remotes
from git_lot.repo.merge import apply_change
from git_lot.repo.repository import Repository
from git_lot.rules.commits import Commit, pull_request_in, without_ours
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.problems import Code, LotError


class OwnChange(NamedTuple):
    landed: list[Offer]  # the commits that it builds on, such as those of a pull request below it
    rest: list[Offer]
    base: CommitId | None  # its merge base with the target
    before: TreeId
    after: TreeId
    outdated: CommitId | None  # the last of its further commits that has landed only in an amended form

    def applied_on(self, repo: Repository, tip: CommitId) -> TreeId | list[str]:
        """Return the tip's tree with the change, or the paths in conflict."""
        return apply_change(repo, self.before, self.after, repo.objects.tree_of(tip))

    @property
    def commits(self) -> list[Commit]:
        """Return its commits, without the merges."""
        return [offer.commit for offer in self.rest if len(offer.commit.parents) < 2]

    def is_part_of(self, other: "OwnChange", squash_subject: str) -> bool:
        """Return True if its commits have the other's messages, as after a rebase, or it is the queue's squash."""
        if [commit.subject for commit in self.commits] == [squash_subject]:
            return True
        messages = {without_ours(commit.message) for commit in other.commits}
        return all(without_ours(commit.message) in messages for commit in self.commits)


def own_change(engine: Engine, source: Source, target: Target, tip: CommitId) -> OwnChange:
    repo, head = engine.repo, source.commit
    stack = offers_of(repo, engine.ledger, [source], target, tip, Options(adopt=True))[source]
    waiting = [offer for offer in stack if not offer.landed_as]
    landed_commits = _mark_squashed_parents(repo, target.remote or "", waiting, tip) if waiting[1:] else []
    landed: list[Offer] = []
    rest: list[Offer] = []
    for offer in stack:
        builds_on_own = any(other.commit.oid in offer.commit.parents for other in rest)
        (landed if offer.landed_as and not builds_on_own else rest).append(offer)
    base = repo.merge_base(tip, head.oid)
    before, after = repo.objects.tree_of(base), head.tree
    if landed and base:
        before, after = _without(repo, landed, base, head)
    # An amendment keeps the author's date, and mostly the subject.
    versions = {(commit.author, commit.subject) for commit in landed_commits}
    amended = list(
        takewhile(lambda offer: (offer.commit.author, offer.commit.subject) in versions, rest[:-1])
    )
    return OwnChange(landed, rest, base, before, after, amended[-1].commit.oid if amended else None)


def merged_by_git(repo: Repository, head: CommitId, tip: CommitId) -> TreeId | list[str]:
    """Return the tree that a forge's merge or squash gives, or the paths in conflict."""
    trees = map(repo.objects.tree_of, (repo.merge_base(tip, head), head, tip))
    return apply_change(repo, *trees)


def _without(
    repo: Repository, landed: Sequence[Offer], base: CommitId, head: Commit
) -> tuple[TreeId, TreeId]:
    """Return the two trees between which lies what `head` adds to `base` and to the landed commits."""
    before = base_tree = repo.objects.tree_of(base)
    parents = {parent for offer in landed for parent in offer.commit.parents}
    ends = [offer for offer in landed if offer.commit.oid not in parents]
    for end in ends:
        fork_point = repo.objects.tree_of(repo.merge_base(base, end.commit.oid))
        merged = apply_change(repo, fork_point, end.commit.tree, before)
        if isinstance(merged, list):
            return base_tree, head.tree  # Whoever merged the target into the branch has settled that.
        before = merged
    # The branch has merged their landing, and perhaps their revert. It may or may not hold them still.
    if all(end.landed_as and repo.is_ancestor(end.landed_as, base) for end in ends):
        # First by whole files, since git could take one that is gone for renamed.
        now, brought = repo.objects.tree(head.tree), repo.objects.diff(base_tree, before)
        before = repo.objects.edit(before, {path: old for path, old, _ in brought if now.entry(path) == old})
        after = apply_change(repo, before, head.tree, base_tree)
        if not isinstance(after, list):
            return base_tree, after
    return before, head.tree


def _mark_squashed_parents(
    repo: Repository, remote: str, offers: Sequence[Offer], tip: CommitId
) -> list[Commit]:
    """Mark as landed the offers that a squashed pull request had, even if it got further commits after them.

    Return what may be other versions of the offers: the target's commits on their paths, and what those squash.
    """
    objects, commits = repo.objects, [offer.commit for offer in offers if len(offer.commit.parents) < 2]
    pairs = [(objects.tree_of(commit.parent), commit.tree) for commit in commits]
    paths = {change.path for pair in pairs for change in objects.diff(*pair)}
    recent = RecentChanges(repo, offers[0].commit.parent, tip).changes
    found = [commit for commit, changes in recent.items() if any(change.path in paths for change in changes)]
    squashes = {
        f"refs/pull/{number}/head": commit for commit in found if (number := pull_request_in(commit.subject))
    }
    heads = remotes.refs_there(repo, remote, *squashes) if squashes else {}
    if not remotes.fetch_commits(repo, remote, heads):
        message = "the pull requests that it may build on could not be fetched"
        raise LotError.of(Code.REMOTE_FAILED, message, "run the command again")
    authors = {offer.commit.author for offer in offers}
    for ref, head in heads.items():
        squash = squashes[ref]
        if not squash.parent:
            continue
        theirs = repo.commits_between(squash.parent, head)
        # A subject can name any number, so the trees must agree.
        is_related = not authors.isdisjoint(commit.author for commit in theirs)
        if is_related and merged_by_git(repo, head, squash.parent) == squash.tree:
            found += theirs
            for offer in offers:
                if offer.commit in theirs:
                    offer.landed_as = squash.oid
    return found
