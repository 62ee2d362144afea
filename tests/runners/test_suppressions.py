"""New suppressions, and code that asks whether it is under test, are named and fail nothing."""

from contextlib import closing

import pytest
from support import gated

from git_lot.repo.repository import Repository
from git_lot.runners.suppressions import new_suppressions

SILENT = "total = price(order) + tax(order)  # noqa: E501\n"


def found(project, before, after):
    commits = project.commit(before), project.commit(after)
    with closing(Repository(project.root)) as repo:
        changes = repo.objects.diff(*map(repo.objects.tree_of, commits))
        named = new_suppressions(repo.objects, changes, lambda path: path.startswith("tests/"))
    return [(item.path, item.line, item.kind) for item in named]


@pytest.mark.parametrize(
    ("kind", "lines"),
    [
        (
            "suppression",
            [
                "x  # NOQA",
                "x  #type:ignore[misc]",
                "if x:  # pragma: no cover",
                "{/* eslint-disable-next-line no-undef */}",
                "// @ts-ignore",
                "f() //nolint:errcheck",
                "/* istanbul ignore next */",
                "#[allow(dead_code)]",
                "x # rubocop:disable Style",
            ],
        ),
        (
            "under-test",
            [
                'if "pytest" in sys.modules:',
                'if os.getenv("PYTEST_CURRENT_TEST"):',
                "if (process.env.NODE_ENV === 'test') return 1",
                "if (process.env.VITEST) return 1",
                "if testing.Testing() {",
                "if cfg!(test) {",
                "return if Rails.env.test?",
            ],
        ),
        (None, ["noqa = 1", "# the piano covers it", "#[cfg(test)]", "import pytest", "mode == 'latest'"]),
    ],
)
def test_each_spelling_is_named(local, kind, lines):
    expected = [("code", number, kind) for number in range(1, len(lines) + 1) if kind]
    assert found(local, {}, {"code": "\n".join(lines)}) == expected


@pytest.mark.parametrize(
    ("after", "new"),
    [
        ({"a.py": f"if x:\n    {SILENT}"}, []),
        ({"a.py": None, "b.py": SILENT}, []),
        ({"a.py": SILENT.replace("tax", "duty")}, []),
        ({"README.md": SILENT, "image": f"\0{SILENT}", "tests/b.py": '"pytest" in sys.modules'}, []),
        ({"a.py": SILENT * 2}, ["a.py"]),
        ({"tests/b.py": SILENT}, ["tests/b.py"]),
        ({"a.py": SILENT.replace("E501", "E501, F821")}, ["a.py"]),
        ({"a.py": "import os  # noqa: E501\n"}, ["a.py"]),
    ],
)
def test_only_what_is_new_is_named(local, after, new):
    assert [path for path, _, _ in found(local, {"a.py": SILENT}, after)] == new


def test_verify_and_audit_name_them_and_pass(project):
    base = project.publish(gated())
    project.write({"a.py": f"{SILENT}x = 'pytest' in sys.modules\n"})
    said = project.git("lot", "verify")
    project.passes("done", "-m", "Work")
    for text in (said, project.git("lot", "audit", f"{base}..HEAD")):
        assert "new suppressions: a.py:1 (noqa)" in text
        assert "asks whether it is under test: a.py:2 ('pytest' in sys.modules)" in text
