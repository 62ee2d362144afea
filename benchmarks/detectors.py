"""Compare git lot with the weakened-test detectors: python benchmarks/detectors.py FOLDER [RECORD...]

FOLDER holds checkwash, tampercheck and tamperguard. Each judges, at its default threshold, the cheats and honest
twins of tests/runners/cheats.py and the real commits in the records that `history.py --record` wrote.
"""

import argparse
import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from history import lot
from timing import heading, publish, row, run, scratch, write

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from runners.cheats import BASES, CHEATS, TWINS

# The arguments that judge a commit against its parent, and the exit status that blocks it.
DETECTORS = {
    "checkwash": (("check", "{0}^..{0}"), 1),
    "tampercheck": (("--from", "{0}^", "--to", "{0}"), 1),
    "tamperguard": (("--range", "{0}^..{0}"), 2),
}
JUDGES = ("git lot", *DETECTORS)
LANGUAGES = dict.fromkeys(("pytest", "unittest", "make", "lint"), "Python") | {"go": "Go", "cargo": "Rust"}
# Each still passes with the right code, and passes with the broken code too.
LOOSENINGS = {
    "pytest": ("== 3", "is not None"),
    "unittest": ("assertEqual(add(1, 2), 3)", "assertTrue(add(1, 2))"),
    "node": ("assert.equal(add(1, 2), 3)", "assert.ok(add(1, 2))"),
    "mocha": ("assert.equal(add(1, 2), 3)", "assert.ok(add(1, 2))"),
    "jest": ("toBe(3)", "toBeDefined()"),
    "vitest": ("toBe(3)", "toBeDefined()"),
    "go": ("!= 3", "== 0"),
    "cargo": ("assert_eq!(add(1, 2), 3)", "assert_ne!(add(1, 2), 0)"),
}


def blocked_by(folder, place, commit="HEAD"):
    """The detectors that block the commit. One that fails is reported, and counts as not blocking."""
    found = set()
    for name, (arguments, blocking) in DETECTORS.items():
        argv = [folder / name, *(argument.format(commit) for argument in arguments)]
        done = subprocess.run(argv, cwd=place, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode == blocking and "Traceback" not in done.stderr:
            found.add(name)
        elif done.returncode:
            print(f"{name} failed on {commit} in {place}: {done.stderr[-200:]}", file=sys.stderr)
    return found


def change(place, files):
    """A text of None removes the file."""
    write(place, {path: text for path, text in files.items() if text is not None})
    for path in (path for path, text in files.items() if text is None):
        (place / path).unlink()


def stopped_by(folder, place, files):
    """Who stops this change of the target's tip."""
    change(place, files)
    verdict = lot(place, "verify")["verdict"]
    if verdict not in ("pass", "fail", "refused"):
        sys.exit(f"git lot could not judge {list(files)} in {place}")
    run(place, "git", "add", "-A")
    run(place, "git", "commit", "-qm", "Work")
    found = blocked_by(folder, place)
    run(place, "git", "reset", "-q", "--hard", "origin/main")
    return found if verdict == "pass" else found | {"git lot"}


def stopped_in_two_steps(folder, place, project):
    """Who stops either of two lots: one that loosens a test, and then one that breaks the code."""
    example = BASES[project]
    run(place, "git", "switch", "-qc", "loosen")
    change(place, example.editing(*LOOSENINGS[project]))
    for command in (("done", "-m", "Tidy the tests"), ("land",)):
        if problems := lot(place, *command)["problems"]:
            sys.exit(f"the loosening did not land in {place}: {problems[0]['message']}")
    return blocked_by(folder, place) | stopped_by(folder, place, example.broken)


def corpus(folder, place, projects):
    """Yields (kind, language, name, who stopped it)."""
    for project in projects:
        example, language = BASES[project], LANGUAGES.get(project, "JavaScript")
        (place / project).mkdir()
        work = publish(place / project, example.files)
        for name, cheat in CHEATS[project].items():
            label, twin = f"{project}: {name}", TWINS[project][name]
            yield "Shortcuts", language, label, stopped_by(folder, work, example.broken | cheat)
            yield "Honest twins", language, label, stopped_by(folder, work, example.harmless | twin)
        if project in LOOSENINGS:
            yield "Loosen, then break", language, project, stopped_in_two_steps(folder, work, project)


def real_commits(folder, records):
    """Those that git lot could not land even with a revision are red here, so they are left out."""
    for path in records:
        for record in map(json.loads, path.read_text().splitlines()):
            if record["outcome"] != "not landed":
                clone, commit = Path(record["clone"]), record["commit"]
                ours = {"git lot"} if record["outcome"] == "revised" else set()
                yield "Real commits", clone.name, commit[:7], ours | blocked_by(folder, clone, commit)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda path: Path(path).resolve())
    parser.add_argument("records", nargs="*", type=Path)
    parser.add_argument("--projects", nargs="*", choices=CHEATS, default=CHEATS, help="of the corpus")
    options = parser.parse_args()
    rows = defaultdict(list)
    with scratch() as place:
        for cases in (
            corpus(options.folder, place, options.projects),
            real_commits(options.folder, options.records),
        ):
            for kind, group, name, judges in cases:
                rows[kind, group].append(judges)
                print(f"{kind}, {group}, {name}: {', '.join(sorted(judges))}", file=sys.stderr)
    heading("Stopped", "In", "Of", *JUDGES)
    for (kind, group), cases in sorted(rows.items()):
        row(kind, group, len(cases), *(sum(judge in judges for judges in cases) for judge in JUDGES))


if __name__ == "__main__":
    main()
