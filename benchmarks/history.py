"""Replay a project's commits as lots: python benchmarks/history.py CLONE RANGE CONTRACT

Each first-parent commit's tree is put in a scratch workspace, sealed with `done`, revised as the hints say if that
stops, and landed on a scratch remote, so old versions of tests accumulate as they would. A second
workspace does the same with `remember = 0`, to show what those versions cost. It fetches nothing.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import time
from argparse import Namespace
from collections import Counter
from pathlib import Path

from timing import edit, heading, publish, row, run, scratch

GIT_LOT = Path(sys.executable).with_name("git-lot")
CONTRACT = ".lot/contract.toml"
# A quoted name, a path, a file with an ending, or a host with a port.
A_NAME = re.compile(r"'[^']+'|/\w|\w\.\w|\w:\d")


def lot(place, *args, program=GIT_LOT, timeout=None, **variables):
    """The JSON answer, with the trace as `trace`."""
    env = os.environ | {"GIT_LOT_TRACE": "1"} | variables
    done = subprocess.run(
        [program, *args, "--json"], cwd=place, env=env, capture_output=True, text=True, timeout=timeout
    )
    if not done.stdout:
        sys.exit(f"git lot {args[0]} gave no answer in {place}:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout) | {"trace": done.stderr}


class Workspace:
    """A clone that holds the project's trees, each with the contract added if there is one."""

    def __init__(self, place, options, commit, program=GIT_LOT, lockfiles=()):
        self.place, self.options = place, options
        self.program, self.lockfiles = program, lockfiles
        self.installed = None  # the lockfiles as they were at the last setup
        self.runs = []  # of gates, but for those that were reused
        run(place.parent, "git", "init", "-q", place)
        objects = run(options.clone, "git", "rev-parse", "--path-format=absolute", "--git-path", "objects")
        (place / ".git/objects/info/alternates").write_text(objects)
        (place / ".git/info/exclude").write_text(".venv\nnode_modules\n.testmondata*\n")
        self.begin_at(commit)
        self.install()

    def lot(self, *args):
        # Two releases may have one version number, and must not share a cache.
        variables = {} if self.program == GIT_LOT else {"GIT_LOT_CACHE_DIR": f"{self.place}.cache"}
        answer = lot(self.place, *args, program=self.program, **variables)
        gates = answer.get("gates", [])
        self.runs += [gate for gate in gates if gate["outcome"] != "not-run" and not gate["cached"]]
        return answer

    def install(self):
        """Run the setup command, unless it last ran with these very lockfiles."""
        present = run(self.place, "git", "ls-files", "--stage", *self.lockfiles) if self.lockfiles else ""
        if self.options.setup and present != self.installed:
            run(self.place, "sh", "-c", self.options.setup)
        self.installed = present

    def hold(self, commit):
        run(self.place, "git", "read-tree", "--reset", "-u", commit)
        if self.options.contract is None:
            return
        (self.place / CONTRACT).parent.mkdir(exist_ok=True)
        (self.place / CONTRACT).write_text(self.options.contract.read_text())
        run(self.place, "git", "add", "--force", CONTRACT)

    def begin_at(self, commit):
        self.hold(commit)
        publish(self.place, {})

    def push_unjudged(self, subject):
        run(self.place, "git", "commit", "-q", "--allow-empty", "-m", subject)
        run(self.place, "git", "push", "-q", "origin", "HEAD:main")


def revise(work, problems):
    """Name the paths that the hints name. False if that was refused."""
    hinted = (re.search(r'git lot revise -m "<why>"(.*)', problem["hint"] or "") for problem in problems)
    paths = [shlex.split(found[1]) for found in hinted if found]
    if not paths:
        return False
    status = work.lot("status")
    binding = ("--previous", status["binding"], "--tree", status["tree"])
    named = {path for some in paths for path in some} if all(paths) else ()
    return work.lot("revise", "-m", "As upstream", *binding, *named)["verdict"] == "pass"


def seal_and_land(work, subject, answer):
    """What it took to get the commit on the target."""
    outcome = "passed"
    for _ in range(3):
        if answer["verdict"] == "pass" or not revise(work, answer["problems"]):
            break
        outcome, answer = "revised", work.lot("done", "-m", subject)
    if answer["verdict"] == "pass":
        answer = work.lot("land", "--accept-revisions")
    if answer["verdict"] == "pass":
        return outcome, answer
    work.push_unjudged(subject)
    return "not landed", answer


def earlier_verdict(place, options, commit):
    """Return the earlier release's verdict on sealing and landing the commit."""
    work = Workspace(
        place / f"earlier-{commit[:7]}", options, f"{commit}^", options.earlier, options.lockfile
    )
    answer = timed_done(work, commit, "As upstream")[1]
    if answer["verdict"] == "pass":
        answer = work.lot("land")
    return answer["verdict"]


def runs_for_readme(place, options, commit, program):
    """Return the runs that an edit to the README costs, once the commit has been verified."""
    work = Workspace(place, options, commit, program)
    work.lot("verify")
    work.runs.clear()
    edit(next(place.glob("README*")))
    work.lot("verify")
    return work.runs


def timed_done(work, commit, subject):
    """(seconds, the answer)"""
    run(work.place, "git", "switch", "-q", "--no-track", "-c", f"lot-{commit[:7]}", "origin/main")
    work.hold(commit)
    work.install()
    began = time.perf_counter()
    answer = work.lot("done", "-m", subject)
    return time.perf_counter() - began, answer


def begin(place, options, commit):
    work = Workspace(place, options, commit, options.program, options.lockfile)
    if problems := work.lot("verify")["problems"]:
        sys.exit(f"the range must begin on a green tree: {problems[0]['message']}")
    return work


def replay(place, options, commits):
    """Yields what happened to each commit."""
    work = begin(place / "work", options, f"{commits[0]}^")
    forgetful = None
    if not options.stops_only:
        contract = place / "forgetful.toml"
        contract.write_text("remember = 0\n" + options.contract.read_text())
        changed = Namespace(**vars(options) | {"contract": contract})
        forgetful = begin(place / "forgetful", changed, f"{commits[0]}^")
    for commit in commits:
        subject = run(options.clone, "git", "log", "-1", "--format=%s", commit).strip()
        if not run(options.clone, "git", "diff", "--name-only", f"{commit}^", commit):
            continue
        without = None
        if forgetful:
            without, answer = timed_done(forgetful, commit, subject)
            seal_and_land(forgetful, subject, answer)
        work.runs.clear()
        seconds, first = timed_done(work, commit, subject)
        record = {
            "commit": commit,
            "subject": subject,
            "seconds": seconds,
            "without": without,
            "trace": first["trace"],
            "problems": first["problems"],
            "notes": first["notes"],
        }
        record["outcome"], last = seal_and_land(work, subject, first)
        record["last_problems"] = last["problems"]
        record["reasons"] = [gate["why"] for gate in work.runs]
        if record["outcome"] != "passed" and options.earlier:
            record["earlier"] = earlier_verdict(place, options, commit)
        yield record


def show(record):
    times = (f"{record[key]:.1f}" if record[key] else "" for key in ("seconds", "without"))
    problems = record["problems"] or record["last_problems"]
    stop = "".join(f": {problem['code']}, {problem['message']}" for problem in problems[:1])
    row(
        record["commit"][:7],
        *times,
        record["outcome"] + stop,
        record.get("earlier", ""),
    )


def show_totals(records, options):
    stops = [record for record in records if record["outcome"] != "passed"]
    print(f"\n{len(records)} commits, {len(stops)} stopped")
    if options.earlier:
        print(f"The earlier release passes {sum(stop['earlier'] == 'pass' for stop in stops)} of those")
    seconds = sum(record["seconds"] for record in records)
    print(f"`done` took {seconds:.0f} s")
    if not options.stops_only:
        print(f"Older versions added {seconds / sum(record['without'] for record in records) - 1:.0%}")
    reasons = Counter(reason for record in records for reason in record["reasons"])
    for reason, count in reasons.most_common():
        if not A_NAME.search(reason):
            print(f"{count} runs gave a reason that names no file, program or server: {reason!r}")


def show_readme_edits(place, options, commit):
    for name, program in {"present": options.program, "earlier": options.earlier}.items():
        runs = runs_for_readme(place / f"readme-{name}", options, commit, program)
        ran = ", ".join(f"{gate['name']} on the {gate['on']} ({gate['why']})" for gate in runs)
        print(f"For an edit to the README, the {name} release ran {ran or 'nothing'}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=lambda path: Path(path).resolve())
    parser.add_argument("range", help="such as HEAD~40..HEAD")
    parser.add_argument("contract", type=lambda path: Path(path).resolve(), help="added to every tree")
    parser.add_argument("--setup", help="a shell command that puts the dependencies in a new workspace")
    parser.add_argument("--lockfile", action="append", help="run the setup again when this path changes")
    parser.add_argument("--program", default=GIT_LOT, help="the git-lot to measure")
    parser.add_argument("--stops-only", action="store_true", help="do without the second workspace")
    parser.add_argument("--earlier", help="another release's git-lot, which judges each stopped commit too")
    parser.add_argument("--record", type=Path, help="append one JSON line for each commit, for detectors.py")
    options = parser.parse_args()
    commits = run(options.clone, "git", "rev-list", "--first-parent", "--reverse", options.range).split()
    records = []
    heading("Commit", "`done`, s", "With `remember = 0`, s", "Outcome", "Earlier release")
    with scratch() as place:
        for record in replay(place, options, commits):
            records.append(record)
            show(record)
            if options.record:
                with options.record.open("a") as file:
                    print(json.dumps(record | {"clone": str(options.clone)}), file=file)
        show_totals(records, options)
        if options.earlier:
            show_readme_edits(place, options, commits[-1])


if __name__ == "__main__":
    main()
