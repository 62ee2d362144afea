"""`verify` over the bare suite, on a project's real commits and on seeded bugs. Prints Markdown tables.

python benchmarks/sooner.py CLONE RANGE COMMAND [--setup CMD] [--split] [--bugs N --sources GLOB]

Each first-parent commit's tree is put in a scratch workspace, where COMMAND and `verify` take turns. It is then
sealed beside an idle `verify --watch` and landed, so that the next commit has it as its base. It fetches nothing.
"""

import argparse
import json
import random
import re
import shlex
import statistics
import subprocess
import time
from collections import Counter
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import tomli_w
from history import GIT_LOT, Workspace, lot, seal_and_land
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


def by_hand(place, command, timeout=None):
    """(seconds, whether it passed)"""
    began = time.perf_counter()
    done = subprocess.run(
        f"exec {command}",
        shell=True,
        cwd=place,
        capture_output=True,
        stdin=subprocess.DEVNULL,
        timeout=timeout,
    )
    return time.perf_counter() - began, done.returncode == 0


def verify(place, *args, timeout=None):
    """(seconds, whether the work's own tests passed, the answer)"""
    began = time.perf_counter()
    answer = lot(place, "verify", *args, timeout=timeout, GIT_LOT_TRACE="")
    return time.perf_counter() - began, {item["code"] for item in answer["problems"]} <= OF_THE_BASE, answer


def done_after_watch(place, subject):
    """(seconds, the answer), once `--watch` has given its whole verdict or has failed"""
    argv = [GIT_LOT, "verify", "--watch", "--json"]
    with subprocess.Popen(argv, cwd=place, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as watch:
        next(found for found in map(json.loads, watch.stdout) if found["problems"] or not found["partial"])
        began = time.perf_counter()
        answer = lot(place, "done", "-m", subject, GIT_LOT_TRACE="")
        seconds = time.perf_counter() - began
        watch.terminate()
    return seconds, answer


def open_workspace(place, options, commit, *, split):
    contract = None
    if split or options.gate:
        contract = place.with_suffix(".toml")
        gate = {"run": options.gate or options.command, "split": split}
        contract.write_text(tomli_w.dumps({"gates": {"test": gate}}))
    given = SimpleNamespace(clone=options.clone, setup=options.setup, contract=contract)
    return Workspace(place, given, commit, lockfiles=options.lockfile)


def measure_history(sides, options, commits):
    """Return the median seconds of the bare suite."""
    totals, sealing, wrong, bare = Counter(), Counter(), 0, []
    heading("Commit", "Bare, s", *(f"{name}, s" for name in sides), "What ran")
    for commit in commits:
        took = {}
        for name, work in sides.items():
            run(work.place, "git", "switch", "-q", "--no-track", "-c", f"lot-{commit[:7]}", "origin/main")
            work.hold(commit)
            work.install()
            if not took:
                took["bare"], passes = by_hand(work.place, options.command)
            took[name], agrees, answer = verify(work.place)
            wrong += agrees != passes
            if name == "verify":
                runs = (gate for gate in answer["gates"] if not gate["cached"])
                ran = ", ".join(f"{gate['on']} {gate['seconds']:.1f}" for gate in runs) or "nothing"
                ran += "".join(f"; {item['code']}" for item in answer["problems"][:1])
            if not answer["changed"]:
                continue
            if not answer["problems"]:
                seconds, answer = done_after_watch(work.place, commit)
                sealing.update(done=seconds, bare=took["bare"])
            seal_and_land(work, commit, answer)
        totals.update(took)
        bare.append(took["bare"])
        row(commit[:7], *(f"{seconds:.1f}" for seconds in took.values()), ran)
    ratios = ", ".join(f"{name} {totals[name] / totals['bare']:.2f}" for name in sides)
    print(f"\n{len(commits)} commits, {totals['bare']:.0f} s bare: {ratios}")
    print(f"`done` after `--watch`: {sealing['done'] / max(sealing['bare'], 1):.3f}")
    print(f"{wrong} verdicts differ from the bare suite's\n", flush=True)
    return statistics.median(bare)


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


def measure_time_to_red(place, options, whole):
    longest, times = 3 * max(whole, verify(place)[0], 10), []
    heading("Bug", "`verify`, s")
    for file, text in islice(seeded_bugs(place, options.sources, options.seed), options.bugs):
        original = file.read_text()
        try:
            file.write_text(text)
            seconds, passes, _ = verify(place, timeout=longest)
        except subprocess.TimeoutExpired:
            row(file.name, "left out, since it never ends")
            continue
        finally:
            file.write_text(original)
        verify(place)  # It may not learn from the last bug.
        times += [] if passes else [seconds]
        row(file.name, "no test finds it" if passes else f"{seconds:.1f}")
    mean = sum(times) / max(len(times), 1)
    print(f"\n{len(times)} bugs were red after {mean:.1f} s on average: {mean / whole:.2f} of {whole:.1f} s")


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
    parser.add_argument("--lockfile", action="append", help="run the setup again when this path changes")
    parser.add_argument("--bugs", type=int, default=0, help="how many to seed in the last commit")
    parser.add_argument("--sources", help="a pattern for the files to seed them in")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    commits = run(options.clone, "git", "rev-list", "--first-parent", "--reverse", options.range).split()
    with scratch() as place:
        names = ("verify", "split") if options.split else ("verify",)
        sides = {
            name: open_workspace(place / name, options, f"{commits[0]}^", split=name == "split")
            for name in names
        }
        whole = measure_history(sides, options, commits)
        if options.bugs:
            measure_time_to_red(sides["verify"].place, options, whole)


if __name__ == "__main__":
    main()
