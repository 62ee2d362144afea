"""What cargo does for a task, and what it says of failures."""

import shlex

import pytest
from runners.direct import outcomes
from runners.followed import followed, selected

pytestmark = pytest.mark.needs("cargo")

LIBRARY = """\
/// ```
/// assert_eq!(calc::at(0), 2);
/// ```
pub fn at(n: usize) -> u8 { vec![1][n] }
/// ```no_run
/// loop {}
/// ```
pub fn other() {}
#[cfg(test)] mod checks;
"""
CHECKS = """\
#[test] fn fine() {}
#[test] fn refuted() { println!("error: noise"); assert!(crate::at(0) == 2, "not 2"); }
#[test] fn refuted_too() { crate::at(3); }
#[test] fn returns() -> Result<(), u8> { Err(7) }
#[test] #[should_panic] fn calm() {}
#[test] #[ignore] fn later() {}
"""
FILES = {
    "Cargo.toml": '[workspace]\nmembers = ["calc"]\nresolver = "2"\n',
    "calc/Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
    "calc/src/lib.rs": LIBRARY,
    "calc/src/checks.rs": CHECKS,
}


def test_failures_are_followed_placed_ignored_and_repeated(tmp_path):
    result = followed(tmp_path, FILES, "cargo test --color always", ignores_failures=True)
    assert result.run.exit_code == 0
    calm = result.details["calm"]
    assert calm.startswith("calc/src/checks.rs:5: note: test did not panic")
    assert result.details == {
        "refuted": "calc/src/checks.rs:2: not 2",
        "refuted_too": "calc/src/lib.rs:4: index out of bounds: the len is 1 but the index is 3",
        "returns": "calc/src/checks.rs:4: Error: 7",
        "calm": calm,
        "calc/src/lib.rs - at": "calc/src/lib.rs:1: assertion `left == right` failed",
    }
    assert sorted(result.early, key=str) == sorted(result.run.report.cases, key=str)
    assert result.run.report.seconds.keys() == {"calc (src/lib.rs)", "calc (doc)"}
    for name in ("refuted", "calc/src/lib.rs - at"):
        again = followed(tmp_path, FILES, f"cargo test {shlex.join(result.arguments[name])}", result.root)
        assert (again.run.exit_code, outcomes(again.run.report).keys()) == (101, {name})


@pytest.mark.parametrize(
    ("test", "said"),
    [
        ("#[test] fn t() { missing() }", "calc/tests/it.rs:1: error[E0425]"),
        ("#[test] fn t() { std::process::abort() }", "SIGABRT"),
        ("#[test] fn t() { std::process::exit(101) }", "ended before"),
    ],
)
def test_other_complaints_keep_their_status(tmp_path, test, said):
    run = followed(
        tmp_path, FILES | {"calc/tests/it.rs": test}, "cargo test --tests", ignores_failures=True
    ).run
    assert run.exit_code == 101
    assert said in "".join((*run.report.errors, run.report.incomplete))


@pytest.mark.parametrize("edition", ["2021", "2024"])
def test_a_listing_has_the_ids_of_a_run(tmp_path, edition):
    bench = '[[bench]]\nname = "b"\nharness = false\n'
    files = FILES | {
        "calc/Cargo.toml": FILES["calc/Cargo.toml"].replace("2021", edition) + bench,
        "calc/benches/b.rs": 'fn main() { std::fs::write("ran", "").unwrap() }',
    }
    whole = followed(tmp_path, files, "cargo test", ignores_failures=True)
    listing = followed(tmp_path, files, "cargo test", whole.root, lists_only=True).run
    assert (whole.run.exit_code, listing.exit_code, listing.footprint) == (0, 0, whole.run.footprint)
    assert outcomes(listing.report) == dict.fromkeys(outcomes(whole.run.report), "listed")
    assert {case.file for case in listing.report.cases} == {"calc/src/lib.rs", ""}
    assert followed(
        tmp_path, files, "cargo test --all-targets", whole.root, lists_only=True
    ).run.report.incomplete
    assert not (whole.root / "calc/ran").exists()


def test_an_edit_within_test_programs_affects_those_alone(tmp_path):
    files = FILES | {
        "calc/tests/a.rs": "mod common;",
        "calc/tests/b.rs": "",
        "calc/tests/starts.rs": "pub use std::process::Command;",
        "calc/tests/common/mod.rs": "",
    }
    run = followed(tmp_path, files, "cargo test --tests").run

    def affected(path):
        return selected(run, files, files | {path: "//"})

    assert affected("calc/tests/common/mod.rs") == ["calc/tests/a.rs", "calc/tests/starts.rs"]
    assert [affected(f"calc/{path}") for path in ("src/lib.rs", "tests/new.rs", "Cargo.toml")] == [None] * 3


def test_a_failure_is_known_while_later_targets_run(tmp_path):
    waits = """#[test] fn waits() {
        let pause = || std::thread::sleep(std::time::Duration::from_millis(10));
        assert!((0..3000).any(|_| { pause(); std::path::Path::new("../../failure seen").exists() }));
    }"""
    result = followed(tmp_path, FILES | {"calc/tests/later.rs": waits}, "cargo test --tests")
    assert outcomes(result.run.report)["waits"] == "passed"
    assert sorted(result.early, key=str) == sorted(result.run.report.cases, key=str)
