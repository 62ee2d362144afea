"""Telling a project with no contract which of its own checks `verify` leaves out."""

from git_lot import __version__
from git_lot.judging.workspace import Workspace
from git_lot.rules.digests import digest

MOST_NAMED = 4


def unrun_checks_notes(workspace: Workspace) -> list[str]:
    """One note, or none. It is worked out once for each base."""
    gates, tree = workspace.policy.gates, workspace.base_tree

    def find() -> list[str]:
        from git_lot.runners.detection.proposals import checks_not_run

        return checks_not_run(workspace.repo.objects.tree(tree), gates)

    found = workspace.ledger.memo(f"unrun checks {digest([tree, gates, __version__])}", list[str], find)
    if not found:
        return []
    named = ", ".join(f"'{command}'" for command in found[:MOST_NAMED])
    more = f" and {len(found) - MOST_NAMED} more" if len(found) > MOST_NAMED else ""
    return [f"found and not run: {named}{more}; to make them gates: git lot init"]
