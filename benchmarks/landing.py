"""Time landing and audit: python benchmarks/landing.py [--rounds N] [--keep DIRECTORY] [MEASUREMENT...]

Whole processes, the sides taking turns, on repositories made here. Run it with the Python that git-lot is
installed in. It exits 1 if a bound is missed. The measurements are batch, jobs, mixed, good, unmoved and audit;
mixed and good need mergetrain, in .tools/peers or on PATH.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from timing import medians, run, scratch, write

GIT_LOT = Path(sys.executable).with_name("git-lot")
PEERS = Path(__file__).parent.parent / ".tools/peers/bin"
LOTS, GATE_SECONDS, COMMITS, FILES = 16, 2, 1000, 500
# A lot that adds `bad` fails by itself; `left` and `right` fail only together.
CHECK = "test ! -e bad && ! { test -e left && test -e right; }"
MERGETRAIN = "version: 2\nproject:\n  name: benchmark\ngates:\n  - name: check\n    run: ./check.sh\n"


def lot(place, *args):
    return json.loads(run(place, GIT_LOT, *args, "--json"))


def runs(answer):
    return sum(not gate["cached"] for gate in answer["gates"])


def timed(work, *args):
    began = time.perf_counter()
    outcome = work(*args)
    return time.perf_counter() - began, outcome


def source(number):
    return f"src/part{number % 25}/file{number % FILES}"


def project(place, gate_seconds):
    """A clone and, beside it, its remote."""
    work = place / "work"
    files = {source(number): "first\n" for number in range(FILES)}
    files[".lot/contract.toml"] = '[gates.check]\nrun = "./check.sh"\n'
    # It reads every file, so that no lot's run is spared.
    files["check.sh"] = f"#!/bin/sh\ncat src/*/* >/dev/null\nsleep {gate_seconds}\n{CHECK}\n"
    write(work, files | {".mergetrain.yaml": MERGETRAIN, ".gitignore": ".mergetrain/\n"})
    run(place, "git", "init", "-q", "--bare", "-b", "main", "remote.git")
    run(work, "git", "init", "-q", "-b", "main")
    run(work, "git", "remote", "add", "origin", place / "remote.git")
    run(work, "git", "add", "-A")
    run(work, "git", "commit", "-qm", "Begin")
    run(work, "git", "push", "-q", "origin", "main")
    return work


def seal(work, number):
    run(work, "git", "switch", "-q", "--no-track", "-c", f"lot{number}", "origin/main")
    (work / source(number)).write_text("changed\n")
    return timed(lot, work, "done", "-m", f"Lot {number}")[0]


class Lots:
    """Plain commits on branches of a remote. Each side gets a fresh copy of that, and a clone that has run no gate."""

    def __init__(self, place, count, added=None):
        """`added` gives the lots that also add a file, by number."""
        self.place, self.names, work = (
            place,
            [f"lot{number}" for number in range(count)],
            project(place, GATE_SECONDS),
        )
        self.copies = 0
        for number, name in enumerate(self.names):
            run(work, "git", "switch", "-q", "--no-track", "-c", name, "origin/main")
            write(work, {source(number): "changed\n", (added or {}).get(number, source(number)): "changed\n"})
            run(work, "git", "add", "-A")
            run(work, "git", "commit", "-qm", f"Lot {number}")
        run(work, "git", "push", "-q", "origin", *self.names)

    def clone(self):
        self.copies += 1
        clone = self.place / f"clone{self.copies}"
        shutil.copytree(self.place / "remote.git", clone.with_suffix(".git"))
        run(self.place, "git", "clone", "-q", clone.with_suffix(".git"), clone)
        return clone

    def seconds(self, clone, argv, least):
        """Of the command, which must land at least so many of the lots, and only a tree that passes."""
        took, done = timed(lambda: subprocess.run(argv, cwd=clone, capture_output=True, check=False))
        run(clone, "git", "pull", "-q", "--ff-only")
        run(clone, "sh", "-c", CHECK)
        landed = sum((clone / source(number)).read_text() == "changed\n" for number in range(len(self.names)))
        assert landed >= least, done
        return took

    def ours(self, least, *options):
        branches = [f"origin/{name}" for name in self.names]
        return self.seconds(self.clone(), [GIT_LOT, "land", "--adopt", *options, *branches], least)

    def mergetrain(self, least):
        """Its one pass over the queue. Filling the queue takes a command for each lot, which is not counted."""
        clone, program = self.clone(), shutil.which("mergetrain", path=f"{PEERS}:{os.environ['PATH']}")
        if program is None:
            sys.exit("mergetrain is not installed: make .tools/peers/installed")
        for name in self.names:
            run(clone, "git", "worktree", "add", "-q", f"{clone}-{name}", name)
            run(clone, program, "enqueue", "--task", name, "--branch", name, "--auto")
        return self.seconds(clone, [program, "daemon", "--once"], least)


def compared(title, rounds, bound, sides):
    """Each side's median, and its share of the first side's. The bound is for the last side."""
    (first, whole), *others = medians(rounds, **sides).items()
    yield f"{title}, {first}", whole, "", True
    for side, median in others[:-1]:
        yield f"  {side}", median, f"{median / whole:.2f} of that", True
    side, median = others[-1]
    yield f"  {side}", median, f"{median / whole:.2f} of that, at most {bound}", median / whole <= bound


def batch(place, rounds):
    lots = Lots(place, LOTS)
    sides = {"one by one": lambda: lots.ours(LOTS), "--batch": lambda: lots.ours(LOTS, "--batch")}
    return compared(f"{LOTS} good lots", rounds, 0.25, sides)


def jobs(place, rounds):
    lots = Lots(place, 12, {5: "bad"})
    sides = {"one by one": lambda: lots.ours(11), "--jobs 4": lambda: lots.ours(11, "--jobs=4")}
    return compared("12 lots, one bad", rounds, 0.4, sides)


def mixed(place, rounds):
    """Of the two lots that clash we land the first, and mergetrain neither."""
    lots = Lots(place, 12, {2: "left", 5: "bad", 9: "right"})
    sides = {
        "mergetrain": lambda: lots.mergetrain(9),
        "--batch": lambda: lots.ours(10, "--batch"),
        "--batch --jobs 4": lambda: lots.ours(10, "--batch", "--jobs=4"),
        "--jobs 4": lambda: lots.ours(10, "--jobs=4"),
    }
    return compared("12 mixed lots", rounds, 0.33, sides)


def good(place, rounds):
    lots = Lots(place, 9)
    sides = {"mergetrain": lambda: lots.mergetrain(9), "--batch": lambda: lots.ours(9, "--batch")}
    return compared("9 good lots", rounds, 0.5, sides)


def unmoved(place, rounds):
    work, sealing, landing, gate_runs = project(place, GATE_SECONDS), [], [], 0
    for number in range(rounds):
        sealing.append(seal(work, number))
        took, answer = timed(lot, work, "land")
        assert [item["state"] for item in answer["landings"]] == ["landed"]
        landing.append(took)
        gate_runs += runs(answer)
    yield f"done, {GATE_SECONDS} s gate", statistics.median(sealing), "", True
    yield (
        "land, target unmoved",
        statistics.median(landing),
        f"{gate_runs} gate run(s), at most 0",
        not gate_runs,
    )


def audit(place, rounds):
    work, remote = project(place, 0), place / "remote.git"
    stream = "".join(
        f"commit refs/heads/many\ncommitter B <b@example.invalid> now\ndata <<E\nLot {number}\nE\n"
        + ("" if number else "from refs/heads/main\n")
        + f"M 644 inline {source(number)}\ndata <<E\n{number}\nE\n"
        for number in range(COMMITS)
    )
    run(work, "git", "fast-import", "--quiet", "--date-format=now", input=stream)
    lot(work, "land", "--adopt", "--batch", "many")
    run(remote, "git", "gc", "-q")
    commits = f"main~{COMMITS}..main"
    assert len(lot(remote, "audit", commits)["commits"]) == COMMITS
    sides = {
        f"git log --raw, {COMMITS:,} commits": ["git", "log", "--raw", commits],
        "audit, no commit (start-up)": [GIT_LOT, "audit", "main..main", "--json"],
        f"audit, {COMMITS:,} commits": [GIT_LOT, "audit", commits],
    }
    seconds = {side: [] for side in sides}
    for _ in range(rounds * 5):
        for side, argv in sides.items():
            seconds[side].append(timed(run, remote, *argv)[0])
    log, start_up, whole = middle = [statistics.median(times) for times in seconds.values()]
    for side, median in zip(sides, middle, strict=True):
        yield side, median, "", True
    ratio = (whole - start_up) / log
    yield "  (audit - start-up) / git log", None, f"{ratio:.1f}, at most 10", ratio <= 10


def main():
    known = {measurement.__name__: measurement for measurement in (batch, jobs, mixed, good, unmoved, audit)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MEASUREMENT")
    parser.add_argument("--rounds", type=int, default=3, help="audit takes five times as many")
    parser.add_argument(
        "--keep", type=os.path.abspath, metavar="DIRECTORY", help="leave the repositories here"
    )
    options, is_met = parser.parse_args(), True
    if unknown := set(options.names) - known.keys():
        parser.error(f"no such measurement: {', '.join(unknown)}")
    with scratch() as directory:
        for name in options.names or known:
            place = Path(options.keep or directory, name)
            for what, median, remark, holds in known[name](place, options.rounds):
                shown = "" if median is None else f"{median:.3f} s"
                print(f"{what:<34}{shown:>10}  {remark}{'' if holds else '  MISSED'}", flush=True)
                is_met &= holds
    return not is_met


if __name__ == "__main__":
    sys.exit(main())
