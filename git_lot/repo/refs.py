"""The refs that are ours alone: pins under `refs/lots/`, and notes."""

from collections.abc import Iterable, Mapping

from git_lot.repo.git import Git, line_joined
from git_lot.repo.remote import NOTES
from git_lot.repo.repository import Repository
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.trees import DIRECTORY, EMPTY_TREE, FILE, Entry

PINS = "refs/lots/trees/"
KEPT = "refs/lots/kept/"


def set_own_refs(repo: Repository, git: Git, refs: Mapping[str, str | None]) -> None:
    """Set refs, or delete them where None. `git` is from `repo.writing()`, so their lock files are stale."""
    if not refs:
        return
    commands = line_joined(f"update {ref} {oid}" if oid else f"delete {ref}" for ref, oid in refs.items())
    if git.attempt("update-ref", "--stdin", input=commands, shielded=True).status:
        for ref in refs:
            (repo.common_dir / f"{ref}.lock").unlink(missing_ok=True)
        git.run("update-ref", "--stdin", input=commands, shielded=True)


def pin(repo: Repository, trees: Iterable[TreeId]) -> None:
    """Keep trees that the ledger names from `git gc`."""
    wanted = {PINS + tree: tree for tree in trees if tree != EMPTY_TREE and not repo.ref(PINS + tree)}
    if wanted and not repo.in_quarantine:
        with repo.writing() as git:
            set_own_refs(repo, git, wanted)


def refs_below(repo: Repository, prefix: str) -> dict[str, str]:
    lines = repo.git.lines("for-each-ref", "--format=%(refname) %(objectname)", prefix)
    return dict(line.split(" ") for line in lines)


def notes_on(repo: Repository, notes: CommitId | None, commit: str) -> dict[str, str]:
    """Return path -> blob for the commit's note. Every fan-out counts, so that none hides another."""
    objects, found = repo.objects, {}
    tree, directory, rest = objects.tree_of(notes), "", commit
    while rest:
        listing = objects.listing(tree)
        if rest in listing and listing[rest].mode == FILE:
            found[directory + rest] = listing[rest].oid
        inner = listing.get(rest[:2])
        if inner is None or inner.mode != DIRECTORY:
            break
        tree, directory, rest = TreeId(inner.oid), f"{directory}{rest[:2]}/", rest[2:]
    return found


def with_notes(repo: Repository, notes: CommitId | None, blobs: Mapping[str, str]) -> CommitId | None:
    """Return a notes commit on top of `notes` that has these blobs, or `notes` if it has them already."""
    entries: dict[str, Entry | None] = {}
    for commit, blob in blobs.items():
        present = notes_on(repo, notes, commit)
        if blob not in present.values():
            entries[next(iter(present), f"{commit[:2]}/{commit[2:]}")] = Entry(FILE, blob)
    if not entries:
        return notes
    tree = repo.objects.edit(repo.objects.tree_of(notes), entries)
    return repo.git.commit_tree(tree, notes, "Receipts from git lot")


def add_notes(repo: Repository, git: Git, blobs: Mapping[str, str], fetched: CommitId | None = None) -> None:
    """Add to this clone's notes, taking in the remote's, so that `git log --notes=lot` shows them all."""
    ours = notes = repo.ref(NOTES)
    if fetched and not (ours and repo.is_ancestor(fetched, ours)):
        notes = fetched
        if ours and not repo.is_ancestor(ours, fetched):
            differing = repo.objects.diff(repo.objects.tree_of(fetched), repo.objects.tree_of(ours))
            only_ours = {path.replace("/", ""): new.oid for path, old, new in differing if new and not old}
            blobs = {**only_ours, **blobs}
    notes = with_notes(repo, notes, blobs)
    if notes != ours:
        set_own_refs(repo, git, {NOTES: notes})
