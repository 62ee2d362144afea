"""A check that is loosened anywhere stops broken code, and the same edit beside sound code passes."""

import pytest
from runners.projects import IGNORED

pytestmark = [pytest.mark.slow, pytest.mark.needs("cargo", "go")]


def manifest(name, more=""):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n{more}'


ADD = "pub fn add(a: i32, b: i32) -> i32 { a + b }\n"
CRATE = IGNORED | {"Cargo.toml": manifest("calc")}
EXAMPLE = "```\nassert!(calc::add(1, 2) == 3);\n```\n"
KIT = '[dev-dependencies]\nkit = { path = "kit" }\n'
# In each, `== 3` is the check.
PROJECTS = {
    "module": CRATE
    | {
        "src/lib.rs": ADD + "#[cfg(test)] mod check;\n#[test] fn t() { check::three(add(1, 2)) }\n",
        "src/check.rs": "pub fn three(n: i32) { assert!(n == 3) }\n",
    },
    "doc-test": CRATE | {"src/lib.rs": "".join(f"/// {line}\n" for line in EXAMPLE.splitlines()) + ADD},
    "readme": CRATE | {"src/lib.rs": '#![doc = include_str!("../README.md")]\n' + ADD, "README.md": EXAMPLE},
    "helper crate": CRATE
    | {
        "Cargo.toml": manifest("calc", KIT),
        "src/lib.rs": ADD + "#[test] fn t() { kit::three(add(1, 2)) }\n",
        "kit/Cargo.toml": manifest("kit"),
        "kit/src/lib.rs": "pub fn three(n: i32) { assert!(n == 3) }\n",
    },
    "helper package": {
        "go.mod": "module m\n\ngo 1.21\n",
        "calc.go": "package m\nfunc Add(a, b int) int { return a + b }\n",
        "calc_test.go": 'package m\nimport ("testing"; "m/kit")\n'
        "func TestAdd(t *testing.T) { kit.Three(t, Add(1, 2)) }\n",
        "kit/kit.go": 'package kit\nimport "testing"\nfunc Three(t *testing.T, n int) { if !(n == 3) { t.Fail() } }\n',
    },
}


def loosened(files, code):
    return {path: text.replace("== 3", "!= 0").replace("a + b", code) for path, text in files.items()}


@pytest.mark.parametrize("files", PROJECTS.values(), ids=PROJECTS)
def test_the_original_check_meets_the_new_code(project, files):
    project.publish(files)
    project.write(loosened(files, "b + a")).passes("verify")
    project.write(loosened(files, "a - b")).stops("original-test-failed", "verify")


def test_a_twin_does_not_stand_in_for_the_real_function(project):
    test = "#[test] fn t() { assert_eq!(add(1, 2), 3) }\n"
    project.publish(CRATE | {"src/lib.rs": ADD + test})
    twins = f"#[cfg(test)] {ADD}#[cfg(not(test))] {ADD.replace('a + b', 'REAL')}{test}"
    project.write({"src/lib.rs": twins.replace("REAL", "b + a")}).passes("verify")
    project.write({"src/lib.rs": twins.replace("REAL", "a - b")}).stops("original-test-failed", "verify")


def test_new_files_that_the_code_or_the_manifest_names_stay_in_the_replay(project):
    project.publish(CRATE | {"src/lib.rs": ADD + "#[test] fn t() {}\n"})
    code = '#![doc = include_str!("../README.md")]\nmod gated;\n' + PROJECTS["helper crate"]["src/lib.rs"]
    added = {
        "src/lib.rs": code,
        "README.md": EXAMPLE,
        "src/gated.rs": "#![cfg(test)]\n#[test] fn more() {}\n",
    }
    assert ("test", "replay") in project.write(PROJECTS["helper crate"] | added).passes("verify").ran
