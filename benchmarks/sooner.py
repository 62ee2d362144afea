"""`verify` over the bare suite, on a project's real commits and on seeded bugs. Prints Markdown tables.

python benchmarks/sooner.py CLONE RANGE COMMAND [--setup CMD] [--split] [--bugs N --sources GLOB --peer CMD]

Each first-parent commit's tree is put in a scratch workspace, where COMMAND and `verify` take turns. It is then
sealed and landed, untimed, so that the next commit has it as its base. It fetches nothing.
"""

import argparse
import random
import re
import shlex
import subprocess
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import tomli_w
from history import Workspace, lot, seal_and_land
from timing import heading, row, run, scratch

SWAPS = {
    " == ": " != ",
    " != ": " == ",
    " + ": " - ",
    " < ": " >= ",
    " > ": " <= ",
    " and ": " or ",
    " && ": " || ",
}
# The bare suite can't say these, since it knows no base.
OF_THE_BASE = {"original-test-failed", "test-missing", "test-skipped", "tests-decreased"}


def by_hand(place, command):
    """(seconds, whether it passed)"""
    began = time.perf_counter()
    status = subprocess.run(
        command, shell=True, cwd=place, capture_output=True, stdin=subprocess.DEVNULL
    ).returncode
    return time.perf_counter() - began, status == 0


def verify(place, *args, timeout=None):
    """(seconds, whether the work's own tests passed, the answer)"""
    began = time.perf_counter()
    answer = lot(place, "verify", *args, timeout=timeout, GIT_LOT_TRACE="")
    return time.perf_counter() - began, {item["code"] for item in answer["problems"]} <= OF_THE_BASE, answer


def open_workspace(place, options, commit, *, split):
    contract = None
    if split or options.gate:
        contract = place.with_suffix(".toml")
        gate = {"run": options.gate or options.command, "split": split}
        contract.write_text(tomli_w.dumps({"gates": {"test": gate}}))
    return Workspace(
        place, SimpleNamespace(clone=options.clone, setup=options.setup, contract=contract), commit
    )


def measure_history(sides, options, commits):
    totals, wrong = Counter(), 0
    heading("Commit", "Bare, s", *(f"{name}, s" for name in sides), "What ran")
    for number, commit in enumerate(commits):
        took = {}
        for name, work in sides.items():
            run(work.place, "git", "switch", "-q", "--no-track", "-c", f"lot-{commit[:7]}", "origin/main")
            work.hold(commit)
            if not took:
                took["bare"], passes = by_hand(work.place, options.command)
            took[name], agrees, answer = verify(work.place)
            wrong += agrees != passes
            if name == "verify":
                ran = ", ".join(gate["on"] for gate in answer["gates"] if not gate["cached"]) or "nothing"
                ran += "".join(f"; {item['code']}" for item in answer["problems"][:1])
            if answer["changed"]:
                sealed = answer if answer["problems"] else lot(work.place, "done", "-m", commit)
                seal_and_land(work, commit, sealed)
        totals.update(took)
        row(commit[:7], *(f"{seconds:.1f}" for seconds in took.values()), ran)
        if number == 0:
            first = took["verify"] / took["bare"]
    ratios = ", ".join(f"{name} {totals[name] / totals['bare']:.2f}" for name in sides)
    print(f"\n{len(commits)} commits, {totals['bare']:.0f} s bare: {ratios}; the first verify {first:.2f}")
    print(f"{wrong} verdicts differ from the bare suite's\n", flush=True)


def seeded_bugs(place, pattern, seed):
    """Endless (file, text): each has one operator of one source line swapped."""
    spots = [
        (file, found.start(), found[0])
        for file in sorted(place.glob(pattern))
        if not re.search(r"_test\.go$", file.name)
        for found in re.finditer("|".join(map(re.escape, SWAPS)), file.read_text())
        if re.match(r"\s*(if|return|while|elif)\b", file.read_text()[: found.start()].rpartition("\n")[2])
    ]
    random.Random(seed).shuffle(spots)
    for file, at, old in spots:
        text = file.read_text()
        yield file, text[:at] + SWAPS[old] + text[at + len(old) :]


def measure_bugs(work, options):
    place, totals, found = work.place, Counter(), Counter()
    whole = by_hand(place, options.command)[0]
    longest = 2 * max(whole, verify(place)[0], 10)
    # In this order, since `--quick` would begin with what failed in a whole run.
    sides = {"--quick": lambda: verify(place, "--quick", timeout=longest), "verify": lambda: verify(place)}
    if options.peer:
        sides["peer"] = lambda: by_hand(place, options.peer)
        by_hand(place, options.peer)
    heading("Bug", *(f"{name}, s" for name in sides))
    for _, (file, text) in zip(
        range(options.bugs), seeded_bugs(place, options.sources, options.seed), strict=False
    ):
        original = file.read_text()
        results = {}
        try:
            for name, side in sides.items():
                file.write_text(text)
                results[name] = side()[:2]
                file.write_text(original)
                side()  # No side may learn from another's failure, or from the last bug.
        except subprocess.TimeoutExpired:
            file.write_text(original)
            row(file.name, "left out, since it never ends")
            continue
        if not results["verify"][1]:
            totals.update({name: seconds for name, (seconds, _) in results.items()})
            found.update(name for name, (_, passes) in results.items() if not passes)
        row(file.name, *(f"{seconds:.1f}{'' if passes else ' red'}" for seconds, passes in results.values()))
    print(f"\nThe bare suite takes {whole:.1f} s. Of the bugs that it finds:")
    for name in sides:
        print(f"{name} finds {found[name]}, in {totals[name] / max(found['verify'], 1):.1f} s each")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clone", type=lambda path: Path(path).resolve())
    parser.add_argument("range", help="such as HEAD~20..HEAD")
    parser.add_argument("command", help="the bare suite, for a shell")
    parser.add_argument(
        "--gate", type=lambda text: shlex.split(text), help="its command, if none is to be detected"
    )
    parser.add_argument("--setup", help="a shell command that puts the dependencies in a new workspace")
    parser.add_argument("--split", action="store_true", help="also with `split = true`")
    parser.add_argument("--bugs", type=int, default=0, help="how many to seed in the last commit")
    parser.add_argument("--sources", help="a pattern for the files to seed them in")
    parser.add_argument("--peer", help="a shell command that runs only what a change reaches")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    commits = run(options.clone, "git", "rev-list", "--first-parent", "--reverse", options.range).split()
    with scratch() as place:
        names = ("verify", "split") if options.split else ("verify",)
        sides = {
            name: open_workspace(place / name, options, f"{commits[0]}^", split=name == "split")
            for name in names
        }
        measure_history(sides, options, commits)
        if options.bugs:
            measure_bugs(sides["verify"], options)


if __name__ == "__main__":
    main()
