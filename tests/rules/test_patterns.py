import pytest
from hypothesis import given
from hypothesis import strategies as st
from rules.making import seeded

from git_lot.rules.patterns import below, literal, matches

PATHS = ["a.py", "ci", "ci/a.py", "ci/jobs/b.sh", "src/ci/c.sh", "src/a.py", "src/two\nlines.py"]


@pytest.mark.parametrize(
    ("patterns", "matched"),
    [
        ((), []),
        (("a.py",), ["a.py", "ci/a.py", "src/a.py"]),
        (("/a.py",), ["a.py"]),
        (("ci/",), ["ci/a.py", "ci/jobs/b.sh", "src/ci/c.sh"]),
        (("/ci",), ["ci", "ci/a.py", "ci/jobs/b.sh"]),
        (("ci/*.sh",), []),
        (("ci/**/*.sh",), ["ci/jobs/b.sh"]),
        (("src/*.py",), ["src/a.py", "src/two\nlines.py"]),
        (("[bc].s?",), ["ci/jobs/b.sh", "src/ci/c.sh"]),
        (("*.sh", "!c.sh"), ["ci/jobs/b.sh"]),
        (("!c.sh", "*.sh"), ["ci/jobs/b.sh", "src/ci/c.sh"]),
    ],
)
def test_patterns_match_as_in_gitignore(patterns, matched):
    assert [path for path in PATHS if matches(patterns, path)] == matched


@seeded
@given(st.text("ab*?[]\\ !#\n", min_size=1))
def test_a_literal_pattern_matches_its_path_and_what_is_below(name):
    pattern = (literal(f"d/{name}"),)
    assert matches(pattern, f"d/{name}") and matches(pattern, f"d/{name}/file")
    assert not matches(pattern, f"d/{name}c") and not matches(pattern, f"e/d/{name}")


def test_patterns_move_below_a_directory():
    assert below("", ["*.py"]) == ("*.py",)
    assert below("a b", ["*.py", "/x", "!y/", "p/q"]) == (
        "/a\\ b/**/*.py",
        "/a\\ b/x",
        "!/a\\ b/**/y/",
        "/a\\ b/p/q",
    )


@seeded
@given(
    st.lists(st.sampled_from(["*.py", "/a.py", "ci/", "ci/jobs", "!a.py", "**/c.sh", "src/**"]), max_size=3),
    st.sampled_from(["api", "web/[id]", "a b"]),
)
def test_moved_patterns_match_the_same_paths_there_and_none_elsewhere(patterns, directory):
    moved = below(directory, patterns)
    for path in PATHS:
        assert matches(moved, f"{directory}/{path}") == matches(tuple(patterns), path)
        assert not matches(moved, path)
