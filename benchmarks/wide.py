"""Every command on inputs that are large in one way each, at a tenth of the size and at the full size.

Cost that grows no faster than the work shows as a growth of at most 10. Prints a Markdown table.
"""

import json
import sqlite3
import sys

from timing import NOTHING, edit, heading, publish, row, run, scratch, timed, write

CONTRACT = ".lot/contract.toml"


def changed_files(place, size):
    names = [f"d{n % 70}/f{n}" for n in range(size)]
    work = publish(
        place, {CONTRACT: 'frozen = ["ci/"]\ntests = ["e2e/"]\n' + NOTHING} | dict.fromkeys(names, "old")
    )
    run(work, "git", "lot", "verify")
    write(work, {name: name for name in names})
    return work


def tests_in_a_report(place, size):
    gate = f"#!/bin/sh\necho 1..{size}; seq {size} | sed 's/.*/ok & - case &/'\n"
    return publish(place, {CONTRACT: 'gates.g = { run = "./tap", runner = "tap" }\n', "tap": gate})


def lots_in_a_plan(place, size):
    lots = "".join(
        f'[lots.l{n}]\nscope = ["d{n}/"]\nneeds = {[f"l{n // 2}"] * (n > 0)}\n' for n in range(size)
    )
    return publish(place, {CONTRACT: NOTHING + lots})


def runs_in_the_ledger(place, size):
    work = publish(place, {CONTRACT: NOTHING})
    run(work, "git", "lot", "verify")
    ledger = sqlite3.connect(work / ".git/lot/ledger.sqlite")
    numbers = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {size})"
    with ledger:
        ledger.execute(
            f"{numbers} INSERT INTO runs "
            "SELECT key || i, gate, tree || i, log, used - i, ingredients, body FROM runs, n"
        )
    ledger.close()
    return work


def commits_of_history(place, size):
    place.mkdir()
    run(place, "git", "init", "-q")
    commit = "commit refs/heads/main\ncommitter A <a@example.invalid> {0} +0000\n"
    commit += "data 2\nx\nM 644 inline f\ndata <<E\n{0}\nE\n"
    run(place, "git", "fast-import", "--quiet", input="".join(commit.format(10**9 + n) for n in range(size)))
    run(place, "git", "reset", "-q", "--hard")
    return publish(place, {CONTRACT: NOTHING + "[lots.one]\n"})


def lfs_files(place, size):
    work = publish(place, {CONTRACT: NOTHING, ".gitattributes": "*.bin filter=lfs -text\n"})
    run(work, "git", "lfs", "install", "--local")
    write(work, {f"d{n % 30}/{n}.bin": f"{n}\n" * 500 for n in range(size)})
    return work


INPUTS = {
    changed_files: 5_000,
    tests_in_a_report: 100_000,
    lots_in_a_plan: 500,
    runs_in_the_ledger: 10_000,
    commits_of_history: 100_000,
    lfs_files: 1_000,
}


def every_command(work, name):
    """Seconds for each command, called by `name(command)`, in the order of a lot's life."""
    took = {}

    def call(command, *args, **options):
        took[command] = timed(work, *name(command), *args, **options)

    edit(work / "edited")
    for command in ("snapshot", "verify", "status", "show"):
        call(command)
    call("done", "-m", "Work")
    call("land")
    call("audit", "HEAD~..HEAD")
    call("doctor")
    call("run")
    call("revert", "HEAD")
    run(work, "git", "reset", "-q", "--hard", "HEAD~")
    call("start")
    call("next")
    call("hook", "stop", input="{}")
    run(work, "git", "lot", "next", "--pause")
    edit(work / CONTRACT)
    write(work, {CONTRACT: (work / CONTRACT).read_text() + "[lots.added]\n"})
    status = json.loads(run(work, "git", "lot", "status", "--json"))
    call("revise", "-m", "Why", "--previous", status["binding"], "--tree", status["tree"], ".lot")
    run(work, "git", "lot", "done", "-m", "Plan")
    call("approve", "added")
    run(work, "git", "lot", "start", "added")
    call("abandon")
    call("gc")
    return took


def main():
    names = {
        "git lot NAME": lambda command: ("git", "lot", command),
        "git-lot-NAME": lambda command: (f"git-lot-{command}",),
    }
    with scratch() as place:
        columns = {}
        for build, size in INPUTS.items():
            if sys.argv[1:] and build.__name__ not in sys.argv[1:]:
                continue
            small = every_command(build(place / f"{build.__name__}-small", size // 10), names["git lot NAME"])
            large = [
                every_command(build(place / f"{build.__name__}-{n}", size), name)
                for n, name in enumerate(names.values())
            ]
            cells = {
                c: f"{large[0][c]:.2f} / {large[1][c]:.2f} (x{large[0][c] / small[c]:.1f})" for c in small
            }
            columns[f"{size:,} {build.__name__.replace('_', ' ')}"] = cells
        print(f"Seconds as {' / '.join(names)}, and growth from a tenth of the size.\n")
        heading("Command", *columns)
        for command in next(iter(columns.values())):
            row(command, *(cells[command] for cells in columns.values()))


if __name__ == "__main__":
    main()
