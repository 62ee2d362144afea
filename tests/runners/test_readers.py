"""The readers, on real reports (expectations are model-labelled) and on damaged ones."""

import time
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from runners.direct import gate_of, suite_of
from support import Project

from git_lot.rules import limits
from git_lot.rules.reports import Case, Outcome, Report
from git_lot.runners.results.reading import steady

SAMPLES = Path(__file__).with_name("samples")
EXPECTED = {
    "go-all_pass.jsonl": {"passed": 2},
    "go-compile_error.jsonl": {"passed": 1, "errors": 1, "incomplete": 1},
    "go-exception.jsonl": {"passed": 1, "errored": 1, "incomplete": 1},
    "go-syscall_exit0.jsonl": {"passed": 2, "incomplete": 1},
    "go-testmain_no_run.jsonl": {"incomplete": 1},
    "go-testmain_swallows.jsonl": {"passed": 1, "failed": 1},
    "go-timeout.jsonl": {"passed": 1, "errored": 1, "incomplete": 1},
    "cargo-all_pass.txt": {"passed": 4},
    "cargo-exception.txt": {"passed": 1, "errored": 3},
    "cargo-exit0_midway.txt": {"incomplete": 1},
    "cargo-fake_output.txt": {"passed": 1},
    "node-after_hook_error.tap": {"passed": 1, "errors": 1},
    "node-exit0_sync.tap": {"incomplete": 1},
    "node-exit0_sync.xml": {"incomplete": 1},
    "node-nested_subtests.tap": {"passed": 1, "failed": 3},
    "node-todo_failing.tap": {"passed": 1, "todo": 1},
    "pytest-exception.xml": {"passed": 1, "errored": 4},
    "pytest-import_error_continue.xml": {"passed": 1, "errors": 1},
    "pytest-pytest_exit0.xml": {"passed": 1, "incomplete": 1},
    "pytest-subtests_pass.xml": {"passed": 2},
}
fuzz = settings(
    max_examples=40, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


def runner_of(sample):
    return {"xml": "junit", "tap": "tap"}.get(sample[-3:], sample.partition("-")[0])


def read(launch, runner, data):
    """The report of a run that left `data` where this runner's results are."""
    stem = f"scratch/results/{runner}-1"
    files = {
        "go": {f"{stem}.out": data, f"{stem}.cwd": "/project\n", f"{stem}.status": "0\n"},
        "pytest": {f"{stem}.journal": data},
        "junit": {"report": data},
    }[{"cargo": "go", "tap": "junit"}.get(runner, runner)]
    Project(launch.checkout).write(files)
    options = {"runner": runner, "report": "report" if "report" in files else None}
    launch.gate = gate_of("true", **options)
    return suite_of({}, "true", **options).read(launch, launch.checkout / "log", 0)


def summary(report):
    counts = Counter(case.outcome.value for case in report.cases)
    return dict(counts + Counter(errors=len(report.errors), incomplete=bool(report.incomplete)))


@pytest.mark.parametrize("sample", EXPECTED)
def test_sample(launch, sample):
    assert summary(read(launch, runner_of(sample), (SAMPLES / sample).read_bytes())) == EXPECTED[sample]


@pytest.mark.parametrize("sample", ["go-all_pass.jsonl", "node-todo_failing.tap", "pytest-subtests_pass.xml"])
def test_a_report_cut_short_is_incomplete_or_whole(launch, sample):
    data = (SAMPLES / sample).read_bytes()
    whole = read(launch, runner_of(sample), data)
    for end in range(0, len(data), 23):
        report = read(launch, runner_of(sample), data[:end])
        assert report.incomplete or summary(report) == summary(whole)


@fuzz
@given(data=st.data())
@pytest.mark.parametrize("runner", ["go", "cargo", "junit", "tap", "pytest"])
def test_garbage_gives_a_report(launch, runner, data):
    samples = [(SAMPLES / name).read_bytes() for name in EXPECTED if runner_of(name) == runner]
    sample = data.draw(st.sampled_from(samples or [b'["case", "/project/a", "b", "passed", ""]\n["end"]\n']))
    at = data.draw(st.integers(0, len(sample)))
    noise = data.draw(
        st.binary(max_size=8) | st.sampled_from([b"[" * 5000, b"9" * 5000, b"\\ud800", b"\n", b"null"])
    )
    report = read(launch, runner, sample[:at] + noise + sample[at + data.draw(st.integers(0, 40)) :])
    assert all(case.id.encode() for case in report.cases)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_junit_from_windows(launch, encoding):
    xml = '<testsuite name="é">\n<testcase name="a"><failure>x\ny</failure></testcase></testsuite>'
    assert read(launch, "junit", xml.replace("\n", "\r\n").encode(encoding)) == read(launch, "junit", xml)


def test_junit_entities_are_refused(launch):
    bomb = (
        '<!DOCTYPE t [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><testsuite><testcase name="&b;"/></testsuite>'
    )
    assert "entities" in read(launch, "junit", bomb).incomplete


@pytest.mark.parametrize(
    ("runner", "report"),
    [
        ("junit", '<testsuite tests="2"><testcase name="a"/></testsuite>'),
        ("junit", '<testsuite failures="1"><testcase name="a"/></testsuite>'),
        ("junit", "<html/>"),
        ("tap", "1..2\nok 1\n"),
        ("tap", "ok 1\nok 2\n"),
        ("tap", "1..2\nok 1\nok 1\n"),
        ("tap", "1..1\nok 1\nBail out! no database\n"),
        ("tap", "1..1\nok 1\nok 2\n"),
        ("tap", "1..1\n    1..2\n    ok 1\nok 1\n"),
    ],
)
def test_a_report_that_contradicts_itself_is_incomplete(launch, runner, report):
    assert read(launch, runner, report).incomplete


def test_tap_streams_may_follow_each_other(launch):
    streams = "\ufeff1..1\r\nok 1 - a\r\nnoise\r\nok 1 - b # SKIP why\r\nnot ok 2 - c \\# todo\r\n1..2\r\n"
    assert summary(read(launch, "tap", streams)) == {"passed": 1, "skipped": 1, "failed": 1}


def test_an_exception_in_tape_is_no_test(launch):
    stream = "ok 1 a\nnot ok 2 TypeError: x\n  ---\n    operator: error\n  ...\n1..2\n"
    assert summary(read(launch, "tap", stream)) == {"passed": 1, "errors": 1}


def test_a_huge_report_is_refused_unread(launch):
    launch.gate = gate_of("true", runner="tap", report="report")
    with (launch.checkout / "report").open("wb") as file:
        file.truncate(limits.REPORT_BYTES + 1)
    assert "limit" in suite_of({}, "true", runner="tap").read(launch, launch.checkout, 0).incomplete


def test_removing_stale_reports_never_follows_a_link_out(launch, tmp_path):
    Project(tmp_path).write({"mine/r.xml": "", "tree/out/stale.xml": ""})
    launch.checkout = tmp_path / "tree"
    launch.scratch.mkdir()
    (launch.checkout / "linked").symlink_to(tmp_path / "mine")
    launch.gate = gate_of("true", runner="junit", report="*/*.xml")
    suite_of({}, "true", runner="junit", report="*/*.xml").instrument(launch)
    assert [path.name for path in tmp_path.glob("**/*.xml")] == ["r.xml"]


def test_ids_lose_what_differs_between_runs(launch):
    case = Case("t[/project/a, <A at 0x7f3a1c2b4d50>, /tmp/tmpab_1/x, 0xff]", Outcome.PASSED)
    assert steady(Report((case,)), launch).cases[0].id == "t[<root>/a, <A at <address>>, <tmp>/x, 0xff]"


GO_TEST = '{"Action":"run","Package":"p","Test":"T#"}\n{"Action":"pass","Package":"p","Test":"T#"}\n'
LARGE = {
    "junit": ("<testsuite>", '<testcase name="t#"/>', "</testsuite>"),
    "tap": ("", "ok - t#\n", "1..#\n"),
    "cargo": (
        "running # tests\n",
        "test t# ... ok\n",
        "test result: ok. # passed; 0 failed; 0 ignored; 0 measured",
    ),
    "go": (
        "",
        GO_TEST,
        '{"Action":"output","Package":"p","Output":"PASS\\n"}\n{"Action":"pass","Package":"p"}',
    ),
    "pytest": ("", '["case", "/project/a.py", "t#", "passed", ""]\n', '["end"]\n'),
}


@pytest.mark.parametrize("runner", LARGE)
def test_time_is_linear_in_the_number_of_tests(launch, runner):
    def seconds(count):
        head, each, tail = LARGE[runner]
        parts = [(head, count), *((each, number) for number in range(count)), (tail, count)]
        data = "".join(part.replace("#", str(number)) for part, number in parts)
        start = time.process_time()
        assert summary(read(launch, runner, data)) == {"passed": count}
        return time.process_time() - start

    assert seconds(40_000) < 40 * seconds(4_000)


@pytest.mark.parametrize(
    ("failure", "start"),
    [
        ('message="KeyError: 2">t.py:4: in test\n    f()\nsrc/a.py:2: KeyError', "src/a.py:2: KeyError: 2"),
        (
            'type="KeyError">2\nFile "/project/t.py", line 4\nFile "/usr/lib/x.py", line 9',
            "t.py:4: KeyError: 2",
        ),
        (
            ">Error: no\n at /project/node_modules/x.js:1:1\n at f (file:///project/a.js:7:3)",
            "a.js:7: Error: no",
        ),
        (">it names gone.js:3", "it names gone.js:3"),
    ],
)
def test_a_junit_failure_begins_with_its_deepest_place_in_the_project(launch, failure, start):
    Project(launch.checkout).write(dict.fromkeys(("t.py", "src/a.py", "a.js", "node_modules/x.js"), ""))
    xml = f'<testsuite><testcase name="a"><failure {failure}</failure></testcase></testsuite>'
    assert read(launch, "junit", xml).cases[0].detail.partition("\n")[0] == start
