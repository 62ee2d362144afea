"""What `audit` reports of a range."""

from landing.releasing import faults, forge, lot_on, picky, push_plainly
from support import CALC_TESTS, PYTEST_PROJECT

from git_lot.rules.digests import digest

ZEROS = "0" * 40


def test_the_report_names_changed_tests_and_settings_and_who_stood_behind_them(project):
    contract = '[gates.test]\nrun = "python3 -m pytest"\ntimeout = 60\n'
    base = project.publish(PYTEST_PROJECT | {".lot/contract.toml": contract})
    tests = {
        "tests/test_calc.py": CALC_TESTS.replace("== 3", "> 2"),
        "tests/test_new.py": "def test_new(): ...\n",
    }
    project.write(tests | {".lot/contract.toml": contract.replace("60", "90")}).revise(".lot/", "tests")
    project.done({}, "Loosen <b>@all</b>")
    project.passes("land", "--accept-revisions")
    project.commit({"tests/test_calc.py": tests["tests/test_calc.py"] + "\n\ndef test_more(): ...\n"})

    lot, plain = project.lot("audit", f"{base}..")["commits"]
    assert lot["tests"] == [
        {"path": "tests/test_calc.py", "change": "edited", "tests": ["test_add"]},
        {"path": "tests/test_new.py", "change": "added", "tests": []},
    ]
    assert lot["contract"] == [{"key": "gates.test.timeout", "old": "60.0", "new": "90.0"}]
    assert lot["revisions"][0]["by"] == lot["author"]
    assert lot["revisions"][0]["accepted"] == [{"by": lot["committer"], "how": "landing"}]
    assert (plain["verdict"], plain["tests"][0]["change"]) == ("refused", "extended")

    text = project.run("git", "lot", "audit", f"{base}..HEAD~").stdout
    assert "edited tests/test_calc.py (test_add)" in text
    assert f"by {lot['committer']} on landing" in text
    markdown = project.run("git", "lot", "audit", "--markdown", f"{base}..", check=False)
    assert markdown.returncode == 3
    assert "`Loosen <b>@all</b>`\n" in markdown.stdout
    assert "- **contract:** `gates.test.timeout` = `90.0` (was `60.0`)\n" in markdown.stdout
    assert "- **no-evidence:** " in markdown.stdout


def test_the_report_has_waivers_and_flaky_tests(project, base):
    waiver = {"kind": "waive", "reason": "Known", "by": "A <a@example.invalid>", "at": 1}
    waiver["waived"] = {"check": ["t::one"]}
    evidence = {
        "revisions": [waiver],
        "acceptances": [{"revision": digest(waiver), "by": "B <b@example.invalid>", "how": "terminal"}],
        "flaky": [{"gate": "check", "test": "t::two", "attempts": 2, "failures": 1}],
    }
    forge(project, lot_on(project, "topic", {"b": ""}), lambda lot: lot.update(evidence))
    lines = [
        " ".join(line.split()) for line in project.run("git", "lot", "audit", f"{base}..").stdout.splitlines()
    ]
    assert lines[1:] == [
        "waiver: Known (t::one)",
        "made by: A <a@example.invalid>",
        "accepted: by B <b@example.invalid> at a terminal",
        "flaky: t::two failed 1 of 2 times",
        "1 commit audited, 0 at fault; 1 waiver",
    ]


def test_a_stages_reviewer_stays_in_the_receipt_when_the_lot_is_rebuilt(project):
    flow = '[lots.a]\nflow = "f"\n[flows.f]\nreview = { expect = "opinion", pass = "done" }'
    project.publish(picky(gate=flow))
    project.passes("start", "a")
    project.write({"b": ""}).passes("next")
    project.passes("next", "--verdict", "pass", "-m", "Sound", "--by", "The reviewer")
    project.done({})
    project.clone("other").publish({"c": ""})
    assert project.passes("land")["landings"][0]["rebuilt"]
    (row,) = project.remote.passes("audit", "main~..main")["commits"]
    assert row["reviews"] == [{"stage": "review", "by": "The reviewer", "verdict": "pass", "reason": "Sound"}]


def test_a_first_push_is_audited_from_the_target_or_else_from_the_root(project, base):
    lot = lot_on(project, "topic", {"b": ""})
    assert [row["commit"] for row in project.passes("audit", f"{ZEROS}..HEAD")["commits"]] == [lot]
    assert project.passes("audit", f"{lot}..{ZEROS}")["commits"] == []
    push_plainly(project)
    assert faults(project.remote.lot("audit", f"{ZEROS}..main"))[base] == {"no-evidence"}
