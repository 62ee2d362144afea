"""Applying one commit's change on another tree, as git would, but with no local driver or attribute."""

from git_lot.repo.files import temporary_directory
from git_lot.repo.git import Git, create_git_dir, decode
from git_lot.repo.remote import fetch_missing_blobs
from git_lot.repo.repository import Repository
from git_lot.rules.ids import TreeId


def apply_change(repo: Repository, old: TreeId, new: TreeId, onto: TreeId) -> TreeId | list[str]:
    """Return the tree `onto` with the change from `old` to `new`, or the paths in conflict."""
    if onto in (old, new):
        return new
    fetch_missing_blobs(repo, old, new, onto)
    with temporary_directory(repo.cache) as directory:
        # The target's own attributes hold, such as merge=union; they can name no program.
        attributes = {"info/attributes": repo.objects.tree(onto).read(".gitattributes")}
        create_git_dir(directory, repo.object_dirs, "bare = true\n", attributes)
        git = Git.private(directory, directory).using(GIT_OBJECT_DIRECTORY=repo.common_dir / "objects")
        git = git.using(GIT_AUTHOR_DATE="@1 +0000", GIT_COMMITTER_DATE="@1 +0000")
        # Git 2.39's merge-tree takes no merge base, so give it commits that have the right one.
        base = git.commit_tree(old, None, "base")
        sides = [git.commit_tree(tree, base, "side") for tree in (onto, new)]
        reply = git.attempt("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", *sides)
    if reply.status == 1 and reply.output:
        return [path for path in decode(reply.output).split("\0")[1:] if path]
    return TreeId(decode(reply.checked()).partition("\0")[0])
