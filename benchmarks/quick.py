"""`verify --quick` over a tool that selects tests, on real commits and on seeded bugs. Prints Markdown tables.

python benchmarks/quick.py CLONE RANGE PEER [--gate CMD] [--setup CMD] [--bugs N --sources GLOB]

Each first-parent commit's tree is put in a scratch workspace as uncommitted work, where the two take turns. It is
then pushed unjudged. Both have run once on the commit before the range. It fetches nothing.
"""

import argparse
import shlex
import subprocess
from collections import Counter
from itertools import islice
from pathlib import Path

from sooner import by_hand, open_workspace, seeded_bugs, verify
from timing import heading, row, run, scratch

LONGEST = 60  # seconds, for a bug that makes a test hang


def quick(place, timeout=None):
    """Return the seconds, whether it passed, and what it says it ran."""
    seconds, passes, answer = verify(place, "--quick", timeout=timeout)
    return seconds, passes, answer["gates"][0]["why"] if answer["gates"] else answer["problems"][0]["code"]


def cell(result):
    return f"{result[0]:.1f}{'' if result[1] else ' red'}"


def measure_history(work, options, commits):
    totals = Counter()
    heading("Commit", "Peer, s", "`--quick`, s", "What it ran")
    for commit in commits:
        work.hold(commit)
        work.install()
        results = {"peer": by_hand(work.place, options.peer), "ours": quick(work.place)}
        totals.update({name: result[0] for name, result in results.items()})
        row(commit[:7], *map(cell, results.values()), results["ours"][2][:60])
        work.push_unjudged(commit)
    ratio = totals["ours"] / totals["peer"]
    print(
        f"\n{len(commits)} commits: peer {totals['peer']:.1f} s, --quick {totals['ours']:.1f} s, ratio {ratio:.2f}\n"
    )


def measure_bugs(place, options):
    totals, found = Counter(), Counter()
    heading("Bug", "Peer, s", "`--quick`, s")
    for file, text in islice(seeded_bugs(place, options.sources, options.seed), options.bugs):
        original = file.read_text()
        try:
            file.write_text(text)
            results = {"peer": by_hand(place, options.peer, LONGEST), "--quick": quick(place, LONGEST)[:2]}
        except subprocess.TimeoutExpired:
            row(file.name, "left out, since it never ends")
            continue
        finally:
            file.write_text(original)
        quick(place), by_hand(place, options.peer)  # Neither may learn from the last bug.
        totals.update({name: seconds for name, (seconds, _) in results.items()})
        found.update(name for name, (_, passes) in results.items() if not passes)
        row(file.name, *map(cell, results.values()))
    for name, seconds in totals.items():
        print(f"{name} finds {found[name]} of {options.bugs}, in {seconds:.1f} s")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clone", type=lambda path: Path(path).resolve())
    parser.add_argument("range", help="such as HEAD~20..HEAD")
    parser.add_argument("peer", help="a shell command that runs only what a change reaches")
    parser.add_argument("--gate", type=shlex.split, help="its command, if none is to be detected")
    parser.add_argument("--setup", help="a shell command that puts the dependencies in a new workspace")
    parser.add_argument("--lockfile", action="append", help="run the setup again when this path changes")
    parser.add_argument("--bugs", type=int, default=0, help="how many to seed in the last commit")
    parser.add_argument("--sources", help="a pattern for the files to seed them in")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    commits = run(options.clone, "git", "rev-list", "--first-parent", "--reverse", options.range).split()
    with scratch() as place:
        work = open_workspace(place / "work", options, f"{commits[0]}^", split=False)
        print(
            f"First runs: peer {by_hand(work.place, options.peer)[0]:.1f} s, --quick {quick(work.place)[0]:.1f} s\n"
        )
        measure_history(work, options, commits)
        if options.bugs:
            measure_bugs(work.place, options)


if __name__ == "__main__":
    main()
