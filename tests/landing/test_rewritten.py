"""A forge's squash, rebase or merge: audit, plans and remembered versions find the receipt by its change."""

import json
from contextlib import closing

import pytest
from landing.releasing import NOTES, faults, lot_on, make_key, picky, receipt, set_note, tip
from support import BROKEN_CALC, CALC_TESTS, PYTEST_PROJECT

from git_lot.repo.changes import change_digest
from git_lot.repo.repository import Repository
from git_lot.rules.trees import EMPTY_TREE, FILE, Entry

pytestmark = pytest.mark.slow

LINES = "".join(f"line {number}\n" for number in range(20))


def on_main(project, *commands):
    """What a forge does to its main: with no trailer and no note, and the branch deleted afterwards."""
    forge = project.clone(f"forge-{tip(project.remote)}")
    for command in commands:
        forge.git(*command.split())
    forge.git("push", "-q", "origin", "HEAD:main", ":topic")
    return tip(forge, "HEAD")


def squash(project):
    return on_main(project, "merge -q --squash origin/topic", "commit -qm Squashed")


def move_main(project, files):
    other = project.clone(f"mover-{tip(project.remote)}")
    commit = other.done(files)
    other.passes("land")
    return commit


def fresh(project, name="fresh"):
    """It has only the objects that refs reach."""
    return project.clone(name, "--no-local")


def rows(answer, *fields):
    return [tuple(row[field] for field in fields) for row in answer["commits"]]


def test_a_change_keeps_its_digest_on_another_base(project):
    def digest(base, change):
        old = project.commit({"text": LINES, "gone": "x"} | base)
        new = project.commit(
            {path: edit and edit((project / path).read_text()) for path, edit in change.items()}
        )
        with closing(Repository(project.root)) as repo:
            return change_digest(repo.objects, repo.objects.diff(*map(repo.objects.tree_of, (old, new))))

    edit = {"text": lambda text: text.replace("line 3\n", "three\n"), "gone": None}
    # Receipts store it, so it must never change.
    expected = "67a528dc3f8ca43a5e8ecd9ad273413ab686c8b3"
    assert digest({}, edit) == expected
    assert digest({"text": "first\n" + LINES.replace("line 4", "four"), "other": ""}, edit) == expected
    others = [
        {"text": edit["text"]},
        edit | {"text": lambda text: text.replace("line 3\n", "three \n")},
        edit | {"text": lambda text: text.replace("line 5\n", "three\n")},
        edit | {"text": lambda text: "".join(reversed(text.splitlines(keepends=True)))},
        edit | {"text": lambda text: "".join(sorted(text.splitlines(keepends=True)))},
    ]
    assert len({expected, *(digest({}, other) for other in others)}) == 6


def test_a_squash_passes_only_as_the_tree_that_was_judged(project):
    base = project.publish(picky('frozen = ["ci"]') | {"text": LINES})
    project.git("switch", "-qc", "topic")
    project.write({"ci": "1"}).passes("done", "--revise", "New job")
    project.passes("land", "--review")
    first = squash(project)
    project.git("switch", "-q", "--detach")
    project.git("branch", "-D", "topic")
    project.git("fetch", "-qp")
    lot_on(project, "topic", {"left": "", "text": LINES + "end\n"})
    project.passes("land", "--review")
    move_main(project, {"right": "", "text": "start\n" + LINES})
    second = squash(project)

    clone = fresh(project)
    answer = clone.lot("audit", f"{base}..main")
    assert faults(answer) == {second: {"no-evidence"}}
    assert rows(answer, "verdict", "found_by") == [("pass", "trees"), ("pass", None), ("refused", "change")]
    assert answer["commits"][0]["revisions"][0]["paths"] == ["ci"]
    assert faults(clone.lot("audit", "--rerun", f"{base}..main")) == {second: {"exit-status"}}
    assert faults(clone.lot("audit", "--signed", f"{base}..{first}")) == {first: {"unsigned"}}


@pytest.mark.parametrize(
    "command",
    ["rebase -qf main origin/topic", "merge -q --no-ff --no-edit origin/topic", "merge -q origin/topic"],
)
def test_a_branch_that_was_judged_as_one_change_passes_only_whole(project, base, command, monkeypatch):
    lot_on(project, "topic", {"sealed": ""})
    project.commit({"bad": ""}, "Red")
    project.commit({"bad": None, "good": ""}, "Green")
    project.passes("land", "--review")
    monkeypatch.setenv("GIT_COMMITTER_NAME", "Forge")
    last = on_main(project, command)

    clone = fresh(project)
    answer = clone.passes("audit", f"{base}..main")
    assert rows(answer, "subject", "part_of")[1] == ("Red", last)
    assert rows(answer, "commit", "part_of", "found_by")[-1] == (last, None, "trees")
    red = answer["commits"][1]["commit"]
    assert faults(clone.lot("audit", f"{base}..{red}")) == {red: {"no-evidence"}}
    clone.stops("no-evidence", "audit", f"{red}..main")
    # The branch's tree once more, which drops the lot that came since.
    later = clone.done({"later": ""})
    again = clone.commit({"later": None})
    assert faults(clone.lot("audit", f"{base}..main")) == {again: {"no-evidence"}}
    clone.passes("audit", f"{base}..{later}")


def test_a_merge_cannot_drop_a_later_lot_behind_a_receipt(project, base):
    topic = lot_on(project, "topic", {"b": ""})
    later = lot_on(project, "later", {"c": ""})
    merge = ("commit-tree", f"{topic}^{{tree}}", "-m", "Merge", "-p", base, "-p", topic)
    project.passes("audit", f"{base}..{project.git(*merge)}")
    dropping = project.git(*merge, "-p", later)
    assert faults(project.lot("audit", f"{base}..{dropping}")) == {dropping: {"no-evidence"}}


def test_false_notes_neither_pass_a_squash_nor_fail_one(project):
    base = project.publish(picky(f'frozen = ["ci"]\n[trust]\napprovers = ["{make_key("approver")}"]'))
    lot = lot_on(project, "topic", {"b": "b"})
    honest, tree = receipt(project, lot), tip(project, "HEAD^{tree}")
    project.git("commit", "-q", "--amend", "-m", "Squashed")
    failing = json.dumps(honest).replace('"outcome": "pass"', '"outcome": "fail"')
    for number, note in enumerate([failing, failing + "]", failing.replace('"version": 1', '"version": 9')]):
        set_note(project, project.git("hash-object", "-w", "--stdin", input=str(number)), note)
    project.passes("audit", f"{base}..")
    project.git("notes", "--ref=lot", "remove", lot)
    project.stops("evidence-mismatch", "audit", f"{base}..")

    project.write({"ci": "x"}).git("add", "ci")
    project.git("commit", "-q", "--amend", "--no-edit")
    paths = [{"path": "ci", "old": None, "new": ["100644", tip(project, "HEAD:ci")]}]
    honest["predicate"]["lot"]["revisions"] = [
        {"kind": "revise", "reason": "", "by": "", "at": 0, "paths": paths}
    ]
    set_note(project, lot, json.dumps(honest).replace(tree, tip(project, "HEAD^{tree}")))
    project.stops("revision-unaccepted", "audit", f"{base}..")


def test_a_plan_knows_a_squashed_lot_and_its_squashed_revert(project):
    def states(clone):
        return [row["state"] for row in clone.passes("status")["plan"]]

    project.publish(picky(gate='[lots.a]\n[lots.b]\nneeds = ["a"]') | {"text": LINES})
    project.git("switch", "-qc", "topic")
    project.passes("start", "a")
    project.done({"text": LINES + "end\n"})
    project.commit({"more": ""})
    project.passes("land", "--review")
    move_main(project, {"text": "start\n" + LINES})
    squashed = squash(project)

    # The notes come late: at first the remote has none to give.
    notes = tip(project.remote, NOTES)
    project.remote.git("update-ref", "-d", NOTES)
    clone = fresh(project)
    assert states(clone) == ["ready", "waiting"]
    project.remote.git("update-ref", NOTES, notes)
    clone.git("fetch", "-q", "origin", f"{NOTES}:{NOTES}")
    assert states(clone) == ["landed", "ready"]

    clone.git("switch", "-qc", "topic")
    clone.passes("revert", "a")
    assert squashed in clone.git("log", "-1", "--format=%b")
    clone.passes("land", "--review")
    assert states(fresh(project, "before")) == ["landed", "ready"]
    squash(project)
    assert states(fresh(project, "after")) == ["ready", "waiting"]


def test_a_squash_is_remembered_and_its_revision_releases(project):
    def squashed(files, *options):
        project.git("fetch", "-qp")
        project.git("switch", "-q", "--no-track", "-C", "topic", "origin/main")
        project.write(files).passes("done", "-m", "Work", *options)
        project.passes("land", "--review")
        squash(project)

    project.publish(PYTEST_PROJECT | {".lot/contract.toml": '[gates.test]\nrun = "python3 -m pytest"\n'})
    squashed({"tests/test_calc.py": CALC_TESTS.replace("== 3", "!= 0")})
    clone = fresh(project).write({"calc.py": BROKEN_CALC})
    clone.stops("original-test-failed", "verify")

    squashed({"calc.py": BROKEN_CALC}, "--revise", "Subtract")
    clone.git("checkout", "-q", ".")
    clone.git("pull", "-q")
    clone.write({"calc.py": "def add(a, b):\n    return 2 * (a - b)\n"}).passes("verify")


def test_a_change_has_one_digest_however_its_diff_was_loaded(project):
    # Git puts the byte 0x80 before "é", and Python after it.
    entry = Entry(FILE, "1" * 40)
    with closing(Repository(project.root)) as one, closing(Repository(project.root)) as other:
        pair = EMPTY_TREE, one.objects.edit(EMPTY_TREE, {"\udc80": entry, "é": entry})
        other.objects.load_diffs([pair])
        digests = {change_digest(repo.objects, repo.objects.diff(*pair)) for repo in (one, other)}
    assert len(digests) == 1
