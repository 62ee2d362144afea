"""What cargo says it compiled for tests, short runs, and the tests that must fail."""

import pytest
from runners.direct import observed_run, outcomes

from git_lot.rules.reports import Selection
from git_lot.runners.rust.cargo import RUNNER

pytestmark = [pytest.mark.slow, pytest.mark.needs("cargo")]


def manifest(name, more=""):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n{more}'


LIBRARY = """\
#![doc = include_str!("../README.md")]
pub mod shared;
#[cfg(any(test, feature = "extra"))] pub mod optional;
#[cfg_attr(test, path = "fake clock.rs")] pub mod clock;
#[cfg(test)] mod checks;
#[cfg(test)] #[path = "../far/away.rs"] mod away;
mod gated;
#[cfg(doctest)] #[doc = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/guide.md"))] struct Guide;
pub const TABLE: &str = include_str!("table.txt");
#[test] fn inline() { assert_ne!(include_str!("expected.txt"), include_str!("table.txt")); }
"""
TARGET = """\
mod support;
#[path = "../src/shared.rs"] mod shared;
#[test] fn outer() { kit::same(include_str!("../Cargo.toml"), include_str!("../Cargo.toml")); }
"""
CODE = {
    "Cargo.toml": manifest(
        "calc",
        '[features]\nextra = []\n[[test]]\nname = "it"\npath = "qa/run.rs"\n'
        '[dependencies]\nmaths = { path = "maths" }\n'
        '[dev-dependencies]\nkit = { path = "kit" }\nmaths = { path = "maths" }\nplugin = { path = "plugin" }\n',
    ),
    "src/lib.rs": LIBRARY,
    "src/shared.rs": "",
    "src/optional.rs": "",
    "src/clock.rs": "",
    "src/table.txt": "1",
    "src/gated.rs": "#![cfg(test)]\nmod below;\n",
    "maths/Cargo.toml": manifest("maths"),
    "maths/src/lib.rs": "pub fn half(n: u8) -> u8 { assert!(n > 0); n / 2 }",
    "plugin/Cargo.toml": manifest("plugin"),
    "plugin/src/lib.rs": "pub fn two() -> u8 { 2 }",
    "kit/Cargo.toml": manifest("kit"),
}
TESTS = {
    "qa/run.rs": TARGET,
    "qa/support.rs": "",
    "far/away.rs": "",
    "src/checks.rs": "mod inner { mod deep; }\nmacro_rules! data { ($n:literal) => { include_str!($n) } }\n"
    'const DATA: &str = data!("computed.txt");\n',
    "src/checks/inner/deep.rs": "",
    "src/computed.txt": "",
    "src/expected.txt": "2",
    "src/fake clock.rs": "",
    "src/gated/below.rs": "",
}
INCLUDED = {
    "README.md": '```\nassert_eq!(calc::TABLE, "1");\n```\n',
    "docs/guide.md": '```\nassert_eq!(calc::TABLE, "2");\n```\n',
    "kit/src/lib.rs": "pub fn same(a: &str, b: &str) { assert_eq!(a, b) }",
}


def test_the_footprint_holds_all_that_only_tests_use_and_no_code(tmp_path, capsys):
    report, footprint = observed_run(tmp_path, CODE | TESTS | INCLUDED, "cargo test")
    assert sorted(case.outcome.value for case in report.cases) == ["failed", "passed", "passed", "passed"]
    assert (set(footprint.tests), set(footprint.code_with_tests)) == (set(TESTS), set(INCLUDED))
    assert footprint.is_complete
    assert '"reason"' not in capsys.readouterr().out


def test_a_program_has_no_build_without_its_tests_to_compare_with(tmp_path):
    files = {
        "app/Cargo.toml": manifest("app"),
        "app/src/main.rs": "macro_rules! m { ($n:ident) => { mod $n; } }\nm!(code);\n"
        "#[cfg(test)] mod test;\nfn main() {}",
        "app/src/code.rs": "",
        "app/src/test.rs": '#[test] fn t() { assert_eq!(include_str!("out.txt"), ""); }',
        "app/src/out.txt": "",
    }
    command = "cargo test --manifest-path app/Cargo.toml --message-format short"
    assert observed_run(tmp_path, files, command)[1].tests == ("app/src/out.txt", "app/src/test.rs")


def test_a_library_whose_tests_are_a_crate_apart_is_code(tmp_path):
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["calc", "it"]\nresolver = "2"\n',
        "calc/Cargo.toml": manifest("calc", "publish = false\n[lib]\ndoctest = false\ntest = false\n"),
        "calc/src/lib.rs": "pub fn two() -> u8 { assert!(true); 2 }",
        "it/Cargo.toml": manifest("it", '[dev-dependencies]\ncalc = { path = "../calc" }\n'),
        "it/tests/a.rs": "#[test] fn t() { assert_eq!(calc::two(), 2); }",
    }
    report, footprint = observed_run(tmp_path, files, "cargo test --workspace --message-format=json")
    assert outcomes(report) == {"t": "passed"}
    assert (footprint.tests, footprint.code_with_tests) == (("it/tests/a.rs",), ())


def test_a_failed_build_gives_no_complete_footprint(tmp_path):
    report, footprint = observed_run(
        tmp_path, {"Cargo.toml": manifest("c"), "src/lib.rs": "fn"}, "cargo test"
    )
    assert "expected identifier" in report.errors[0]
    assert not footprint.is_complete


SMALL = {
    "Cargo.toml": manifest("calc"),
    "src/lib.rs": "#[test] fn inline() {}",
    "tests/a.rs": "fn helper() {}\r\n#[test] fn one() { helper() }\r\n#[test] fn two() {} // no final newline",
    "other/Cargo.toml": manifest("other"),
    "other/src/lib.rs": "#[test] fn elsewhere() {}",
    "Makefile": "all:\n\tcd other && cargo test --lib\n\tcargo test --all-targets -- --test-threads 1\n",
}


@pytest.mark.parametrize(
    ("command", "only", "ran"),
    [
        ("make", Selection("tests/a.rs", ("one",)), {"one"}),
        ("cargo test", Selection("tests/a.rs", ("one", "helper")), {"one", "two"}),
        ("cargo test", Selection("src/lib.rs"), {"inline"}),
        ("cargo test --manifest-path other/Cargo.toml", Selection("tests/a.rs", ("one",)), set()),
    ],
)
def test_a_short_run(tmp_path, command, only, ran):
    assert outcomes(observed_run(tmp_path, SMALL, command, only=(only,))[0]).keys() == ran


def test_the_added_tests_all_fail(tmp_path):
    content = RUNNER.with_failing_tests(
        "tests/a.rs", b"#![deny(warnings)]" + SMALL["tests/a.rs"].encode(), "canary"
    )
    only = (Selection("tests/a.rs", ("canary",)),)
    found = outcomes(
        observed_run(tmp_path, SMALL | {"tests/a.rs": content.decode()}, "cargo test", only=only)[0]
    )
    assert len(found) == 6
    assert all("canary" in name and outcome in ("failed", "errored") for name, outcome in found.items())
