"""cargo-nextest, with the real program."""

import shlex

import pytest
from runners.direct import Files, observed_run, outcomes, run
from runners.followed import followed
from support import script

from git_lot.rules.reports import Selection
from git_lot.runners.detection.suites import detect_gates

pytestmark = [pytest.mark.slow, pytest.mark.needs("cargo", "cargo-nextest")]

CALC = "pub fn add(a: i32, b: i32) -> i32 { a + b }\n"
ADDS = "#[test] fn adds() { assert_eq!(calc::add(1, 2), 3); }\n"
ZERO = "#[test] fn zero() { assert_eq!(calc::add(0, 0), 0); }\n"
CONFIG = ".config/nextest.toml"
PROJECT = {
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
    ".gitignore": "target/\nCargo.lock\n",
    CONFIG: "[profile.ci]\nretries = 1\n",
    "src/lib.rs": CALC,
    "tests/sums.rs": ADDS + ZERO,
}
CONTRACT = {".lot/contract.toml": '[gates.test]\nrun = "cargo nextest run"\n'}


def test_the_detected_gates_run_each_test_once_and_have_a_red_stage(project):
    example = "/// ```\n/// assert_eq!(calc::add(5, 5), 10);\n/// ```\n"
    project.publish(PROJECT | {"src/lib.rs": example + CALC})
    gates = project.write({"notes": ""}).passes("verify")["gates"]
    assert [gate["tests"]["passed"] for gate in gates if gate["tests"] and gate["on"] == "candidate"] == [2]
    project.write({"src/lib.rs": CALC.replace("a + b", "(a + b) % 9")}).stops(
        "original-test-failed", "verify"
    )
    project.git("restore", ".")
    (project.root / "notes").unlink()
    project.write({"tests/more.rs": ADDS.replace("3", "4")}).passes("verify", "--expect", "red")


def test_detection():
    (gate,) = detect_gates(Files({"Cargo.toml": "", CONFIG: ""})).values()
    assert gate.argv == ("cargo", "nextest", "run", "--workspace")
    assert detect_gates(Files({"Cargo.toml": ""}))["test"].argv == ("cargo", "test")


def test_each_outcome_is_told_though_the_command_stops_at_a_failure(tmp_path):
    tests = """
        mod common;
        #[test] fn refuted() { assert!(calc::add(1, 1) == 3, "why"); }
        #[test] fn panics() { None::<u8>.unwrap(); }
        #[test] fn aborts() { std::process::abort(); }
        #[test] #[ignore] fn later() {}
        #[test] fn prints() { println!("    PASS [   0.001s] calc::sums made_up"); }
        #[test] fn flaky() { assert!(std::fs::create_dir("tried").is_err()); }
    """
    files = PROJECT | {"tests/sums.rs": tests, "tests/common/mod.rs": ""}
    command = "cargo nextest run -P ci --fail-fast --status-level none --no-capture --color=always"
    report, footprint = observed_run(tmp_path, files, command)
    assert outcomes(report) == {
        "refuted": "failed",
        "panics": "errored",
        "aborts": "errored",
        "later": "skipped",
        "prints": "passed",
        "flaky": "passed",
    }
    assert {case.file for case in report.cases} == {"tests/sums.rs"}
    assert (footprint.tests, footprint.is_complete) == (("tests/common/mod.rs", "tests/sums.rs"), True)


def test_a_test_that_exits_half_way_is_no_pass(tmp_path):
    files = PROJECT | {"src/lib.rs": CALC.replace("a + b", "std::process::exit(a * b * 0)")}
    assert "ended its process" in run(tmp_path, files, "cargo nextest run").incomplete


def test_a_compile_error_names_its_file(tmp_path):
    report = run(tmp_path, PROJECT | {"tests/sums.rs": ADDS.replace("add(", "gone(")}, "cargo nextest run")
    assert report.errors and [item.file for item in report.unloaded] == ["tests/sums.rs"]


def test_doc_tests_may_follow_in_the_same_gate(tmp_path):
    files = PROJECT | {"src/lib.rs": f"/// ```\n/// calc::add(1, 1);\n/// ```\n{CALC}"}
    files |= {"check.sh": script("cargo nextest run && cargo test --doc")}
    assert list(outcomes(run(tmp_path, files, "./check.sh")).values()) == ["passed"] * 3


def test_a_selection_builds_one_target_and_does_not_stop_the_script(tmp_path):
    files = PROJECT | {"src/lib.rs": CALC.replace("+", "-"), "tests/other.rs": "does not compile"}
    files |= {"check.sh": script("cargo nextest run && cargo nextest run")}
    report = observed_run(tmp_path, files, "./check.sh", (Selection("tests/sums.rs", ("adds",)),))[0]
    assert not report.incomplete
    assert sorted(case.outcome for case in report.cases) == ["failed", "failed", "skipped", "skipped"]


def test_a_weakened_test_is_replayed(project, sandbox):
    project.publish(PROJECT | CONTRACT)
    honest = {
        "src/lib.rs": CALC.replace("a + b", "b + a"),
        "tests/sums.rs": ADDS.replace("1, 2", "2, 1") + ZERO,
    }
    assert ("test", "replay") in project.write(honest).passes("verify").ran
    weakened = {"src/lib.rs": CALC.replace("+", "-"), "tests/sums.rs": ADDS.replace(", 3)", ", -1)") + ZERO}
    project.write(weakened).stops("original-test-failed", "verify")


def test_the_config_may_change_but_not_filter(project):
    project.publish(PROJECT | CONTRACT)
    project.write({CONFIG: "[profile.default]\ntest-threads = 1\n"}).passes("verify")
    project.write({CONFIG: '[profile.default]\ndefault-filter = "not test(adds)"\n'})
    project.stops("test-skipped", "verify")


def test_failures_are_placed_ignored_and_repeated(tmp_path):
    tests = ADDS + "mod inner {\n#[test] fn returns() -> Result<(), u8> { Err(7) } }\n"
    files = PROJECT | {"src/lib.rs": CALC.replace("+", "-") + "#[test] fn aborts() { std::process::abort() }"}
    files["tests/sums.rs"] = tests
    result = followed(tmp_path, files, "cargo nextest run", ignores_failures=True)
    assert result.run.exit_code == 0
    assert result.details == {
        "adds": "tests/sums.rs:1: assertion `left == right` failed",
        "returns": "tests/sums.rs:3: Error: 7",
        "aborts": "src/lib.rs:2: SIGABRT",
    }
    again = followed(
        tmp_path, {}, f"cargo nextest run {shlex.join(result.arguments['returns'])}", result.root
    ).run
    assert (again.exit_code, [case.id for case in again.report.cases if case.outcome != "skipped"]) == (
        100,
        ["calc::sums::inner::returns"],
    )
