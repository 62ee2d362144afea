"""Keeping untracked secrets out of our refs, since `git push --mirror` would publish them."""

from git_lot.judging.workspace import Workspace
from git_lot.repo.refs import pin
from git_lot.rules.ids import TreeId


def pin_work(workspace: Workspace) -> None:
    """Keep the work's tree from `git gc`, unless it holds a secret."""
    if not workspace.secret_problems:
        pin(workspace.repo, [workspace.tree])


def without_secrets(workspace: Workspace) -> TreeId:
    """Return the work's tree with each secret file as the base has it. A lot may keep that tree."""
    objects = workspace.repo.objects
    base = objects.tree(workspace.base_tree)
    edits = {problem.path: base.entry(problem.path) for problem in workspace.secret_problems if problem.path}
    return objects.edit(workspace.tree, edits) if edits else workspace.tree
