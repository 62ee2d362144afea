"""What a replay puts back in Cargo.toml, and in the files that are included as docs."""

import tomllib

import pytest
from runners.direct import guard_of

from git_lot.runners.rust.cargo import RUNNER

PACKAGE = '[package]\nname = "c"\n'
FILES = {
    "src/lib.rs": '#[cfg(feature = "exact")] fn f() {}\n#[test] fn t() { #[cfg(feature = "strict")] check(); }',
    "tests/a.rs": '#[test] fn t() { #[cfg(not(feature = "lax"))] check(); }',
}


def replayed(base, candidate):
    text = (PACKAGE + candidate).encode()
    for part in guard_of(FILES | {"Cargo.toml": PACKAGE + base}, "cargo test").parts("Cargo.toml"):
        if part.split((PACKAGE + base).encode())[0] != part.split(text)[0]:
            text = part.restore((PACKAGE + base).encode(), text)
    return tomllib.loads(text.decode())


def features(*default):
    return f"[features]\ndefault = {list(default)}\nexact = []\nstrict = []\nlax = []\n"


@pytest.mark.parametrize(
    ("base", "candidate"),
    [
        ("", "[profile.dev.package.c]\noverflow-checks = false"),
        ("", '[profile.dev.package."*"]\ndebug-assertions = false'),
        ("", "[profile.dev.build-override]\ndebug-assertions = false"),
        ('[profile.ci]\ninherits = "dev"', '[profile.ci]\ninherits = "release"'),
        ("", '[profile.dev]\npanic = "abort"'),
        (features("strict"), features()),
        (features(), features("lax")),
        ('[dev-dependencies]\nkit = { path = "kit" }', '[dev-dependencies]\nkit = { path = "hollow" }'),
        ('[dev-dependencies]\nkit = "1"', '[dev-dependencies]\nkit = { path = "hollow" }'),
        (
            '[dev-dependencies]\nkit = "1"\n[patch.crates-io]',
            '[dev-dependencies]\nkit = "1"\n[patch.crates-io]\nkit = { path = "hollow" }',
        ),
    ],
)
def test_what_turns_a_check_off_is_put_back(base, candidate):
    assert replayed(base, candidate) == tomllib.loads(PACKAGE + base)


@pytest.mark.parametrize(
    ("base", "candidate"),
    [
        (features("exact"), features()),
        (features(), features("exact")),
        ("", '[dev-dependencies]\nkit = { path = "kit" }'),
        ('[dev-dependencies]\nkit = "1"', '[dev-dependencies]\nkit = "2"'),
        ('[dependencies]\nmaths = { path = "a" }', '[dependencies]\nmaths = { path = "b" }'),
    ],
)
def test_what_belongs_to_the_code_stays(base, candidate):
    assert replayed(base, candidate) == tomllib.loads(PACKAGE + candidate)


def test_of_a_readme_only_the_examples_are_tests():
    readme = b"# Calc\n\nIt's quick.\n\n```rust\nassert_eq!(add(1, 2), 3);\n```\n"
    split = RUNNER.tests_in_code().split
    assert split(readme)[0] == split(readme.replace(b"quick", b"slow").replace(b"\n", b"\r\n"))[0]
    assert split(readme)[0] != split(readme.replace(b"3", b"-1"))[0]
