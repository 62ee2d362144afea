"""Applying one commit's change on another tree, as git would, but with no local driver or attribute."""

from git_lot.repo.files import parents_of, temporary_directory
from git_lot.repo.git import Git, create_git_dir, decode
from git_lot.repo.remote import fetch_missing_blobs
from git_lot.repo.repository import Repository
from git_lot.rules.ids import TreeId
from git_lot.rules.trees import Change, Tree


def apply_change(repo: Repository, old: TreeId, new: TreeId, onto: TreeId) -> TreeId | list[str]:
    """The tree `onto` with the change from `old` to `new`, or the paths in conflict."""
    if onto in (old, new):
        return new
    changes = repo.objects.diff(old, new)
    if _needs_no_merge(changes, repo.objects.tree(old), repo.objects.tree(onto)):
        return repo.objects.edit(onto, {change.path: change.new for change in changes})
    return _merged(repo, old, new, onto)


def _needs_no_merge(changes: list[Change], old: Tree, onto: Tree) -> bool:
    """Whether the other side has left alone all that the changes touch. This spares four processes."""
    # A deleted file may be half of a rename, which git applies to the other side's work too.
    if any(change.new is None or onto.entry(change.path) != old.entry(change.path) for change in changes):
        return False
    directories = parents_of(change.path for change in changes)
    return all(_mode(old, path) == _mode(onto, path) for path in directories)


def _mode(tree: Tree, path: str) -> str | None:
    entry = tree.entry(path)
    return entry.mode if entry else None


def _merged(repo: Repository, old: TreeId, new: TreeId, onto: TreeId) -> TreeId | list[str]:
    fetch_missing_blobs(repo, old, new, onto)
    with temporary_directory(repo.cache) as directory:
        create_git_dir(directory, repo.object_dirs, "bare = true\n")
        (directory / "info").mkdir()
        # The target's own attributes hold, such as merge=union; they can name no program.
        (directory / "info/attributes").write_bytes(repo.objects.tree(onto).read(".gitattributes") or b"")
        git = Git.private(directory, directory).using(GIT_OBJECT_DIRECTORY=repo.common_dir / "objects")
        git = git.using(GIT_AUTHOR_DATE="@1 +0000", GIT_COMMITTER_DATE="@1 +0000")
        # Git 2.39's merge-tree takes no merge base, so give it commits that have the right one.
        base = git.commit_tree(old, None, "base")
        sides = [git.commit_tree(tree, base, "side") for tree in (onto, new)]
        reply = git.attempt("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", *sides)
    if reply.status == 1 and reply.output:
        return [path for path in decode(reply.output).split("\0")[1:] if path]
    return TreeId(decode(reply.checked()).partition("\0")[0])
