from git_lot.cli.options import Json
from git_lot.cli.run import Opened, run
from git_lot.repo.snapshot import take_snapshot
from git_lot.rules.results import Result


def command(as_json: Json = False) -> None:
    """Print the id of the workspace's tree.

    It is the tree that 'git add -A' would give if it trusted no cached stat data. Your index is not touched.
    """

    def work(opened: Opened) -> Result:
        snapshot = take_snapshot(opened.repo, opened.progress)
        notes = [
            f"'{path}' is marked {flag}, so it is left as indexed" for path, flag in snapshot.flagged.items()
        ]
        return Result(tree=snapshot.tree, notes=notes)

    run(as_json, work, lambda _opened, result, out: out.write(f"{result.tree}\n"), Result)
