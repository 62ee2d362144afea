from git_lot.cli.options import JSON
from git_lot.cli.run import run
from git_lot.commands.context import Context
from git_lot.repo.snapshot import take_snapshot
from git_lot.rules.results import Result


def command(as_json: bool = JSON) -> int:
    """Print the id of the workspace's tree.

    It is the tree that 'git add -A' would give if it trusted no cached stat data. Your index is not touched.
    """

    def work(context: Context) -> Result:
        snapshot = take_snapshot(context.repo, context.progress)
        flagged = snapshot.flagged.items()
        notes = [f"'{path}' is marked {flag}, so it is left as indexed" for path, flag in flagged]
        return Result(tree=snapshot.tree, notes=notes)

    return run(as_json, work, lambda _context, result, out: out.write(f"{result.tree}\n"), Result)
