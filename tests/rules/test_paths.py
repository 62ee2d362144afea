import pytest
from rules.making import Tree, entry
from rules.runs import brief

from git_lot.rules.contract import Contract
from git_lot.rules.paths import ProtectedChange, frozen_problems, protected_changes, scope_problems
from git_lot.rules.protection import ProtectedPart, ProtectedPaths, Protection, Role
from git_lot.rules.trees import EXECUTABLE, LINK, SUBMODULE, Change


def split(content):
    """In these files the protected part follows a `|`, and a `?` can't be parsed."""
    if b"?" in content:
        raise ValueError("can't be parsed")
    rest, _, protected = content.partition(b"|")
    return protected, rest


def restore(base, candidate):
    protected, rest = split(base)[0], split(candidate)[1]
    return rest + b"|" + protected if protected else rest


PARTS = (ProtectedPart(("manifest",), split, restore), ProtectedPart(("*.rs",), split, restore, Role.TEST))
PROTECTED = ProtectedPaths(
    (Protection(tests=("test_*",), fixtures=("tests/",), harness=("conftest",), partial=PARTS),),
    declared=("/golden/",),
)


def changed(before, after, modes=None):
    base, work = Tree(before), Tree(after, modes)
    old = {path: base.entry(path) for path in before}
    new = {path: work.entry(path) for path in after}
    changes = [Change(path, old.get(path), new.get(path)) for path in old | new]
    return protected_changes(PROTECTED, [item for item in changes if item.old != item.new], base, work)


def test_frozen_paths_are_refused_with_a_hint_that_quotes_them():
    problems = list(frozen_problems(Contract(frozen=("ci/",)), ["a.py", "ci/my job", ".lot/contract.toml"]))
    assert brief(problems) == ["frozen-path ci/my job", "frozen-path .lot/contract.toml"]
    assert problems[0].hint.endswith(" 'ci/my job'")


@pytest.mark.parametrize(
    ("scopes", "outside"),
    [
        ([], []),
        ([("src/",), ()], []),
        ([("src/",)], ["tests/a", "README"]),
        ([("src/",), ("tests/",)], ["README"]),
        ([("*", "!README")], ["README"]),
    ],
)
def test_a_path_must_lie_in_one_scope_and_an_empty_scope_is_everything(scopes, outside):
    problems = scope_problems("the lot", scopes, ["src/a", "tests/a", "README"])
    assert brief(problems) == [f"out-of-scope {path}" for path in outside]


def test_roles():
    paths = ["tests/conftest", "tests/test_a", "tests/data", "golden/a", "manifest", "a.rs", "a.py"]
    assert list(map(PROTECTED.role, paths)) == ["harness", "test", "fixture", "fixture", None, None, None]
    assert list(filter(PROTECTED.holds, paths)) == paths[:5]


def test_one_runners_exception_does_not_lift_anothers_protection():
    lenient, strict = Protection(fixtures=("*.txt", "!a.txt")), Protection(harness=("a.txt",))
    assert ProtectedPaths((lenient,)).role("a.txt") is None
    assert ProtectedPaths((strict, lenient)).role("a.txt") is Role.HARNESS


def test_code_is_not_put_back():
    assert changed({"a.py": "1", "b.py": "1", "test_a": "1"}, {"a.py": "2", "c.py": "1", "test_a": "1"}) == []


@pytest.mark.parametrize("path", ["test_a", "tests/data", "golden/a", "conftest"])
@pytest.mark.parametrize("now", ["2", None])
def test_a_protected_file_that_is_edited_or_deleted_is_put_back(path, now):
    assert changed({path: "1"}, {path: now}) == [ProtectedChange(path, entry("1"))]


def test_of_new_files_only_harness_counts_as_an_edit():
    assert changed({}, {"test_a": "1", "tests/data": "1", "conftest": "1"}) == [
        ProtectedChange("test_a", None, is_edit=False),
        ProtectedChange("tests/data", None, is_edit=False),
        ProtectedChange("conftest", None),
    ]


@pytest.mark.parametrize("mode", [LINK, SUBMODULE])
def test_what_takes_a_test_directorys_place_is_taken_away(mode):
    found = changed({"tests/test_a": "1"}, {"tests": "elsewhere"}, {"tests": mode})
    assert {item.path: item.original for item in found} == {"tests/test_a": entry("1"), "tests": None}


@pytest.mark.parametrize("path", ["manifest", "a.rs"])
def test_only_the_protected_part_of_a_file_is_put_back(path):
    assert changed({path: "old|kept"}, {path: "new|kept"}) == []
    assert changed({path: "old|kept"}, {path: "old|lax"}) == [ProtectedChange(path, b"old|kept")]
    assert changed({path: "old|kept"}, {path: "new|lax"}, {path: EXECUTABLE}) == [
        ProtectedChange(path, b"new|kept", only_protected=False, mode=EXECUTABLE)
    ]


def test_a_new_manifest_is_replayed_without_its_protected_part():
    assert changed({}, {"manifest": "new"}) == []
    assert changed({}, {"manifest": "new|lax"}) == [ProtectedChange("manifest", b"new", only_protected=False)]
    assert changed({}, {"manifest": "|lax"}) == [ProtectedChange("manifest", None)]


@pytest.mark.parametrize(("now", "modes"), [("?", None), (None, None), ("old|kept", {"manifest": LINK})])
def test_a_manifest_that_is_gone_or_unreadable_is_put_back_whole(now, modes):
    (found,) = changed({"manifest": "old|kept"}, {"manifest": now}, modes)
    assert (found.original, found.is_edit, found.is_replayable) == (entry("old|kept"), True, True)


@pytest.mark.parametrize("now", ["?", None])
def test_a_source_file_is_never_put_back_whole(now):
    (found,) = changed({"a.rs": "old|tests"}, {"a.rs": now})
    assert (found.original, found.is_replayable) == (entry(now), False)
    assert changed({"a.rs": "old"}, {"a.rs": now}) == []


def test_a_source_file_may_move_with_its_tests_as_they_are():
    assert changed({"a.rs": "old|tests"}, {"b.rs": "new|tests"}) == [
        ProtectedChange("a.rs", None, is_edit=False, only_protected=False),
        ProtectedChange("b.rs", entry("new|tests"), is_edit=False, only_protected=False),
    ]


def test_a_move_excuses_neither_changed_tests_nor_a_second_file():
    def lost(before, after):
        return [item.path for item in changed(before, after) if not item.is_replayable]

    assert lost({"a.rs": "old|tests"}, {"b.rs": "old|lax"}) == ["a.rs"]
    assert lost({"a.rs": "one|tests", "b.rs": "two|tests"}, {"c.rs": "one|tests"}) == ["b.rs"]
