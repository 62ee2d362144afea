from runners.direct import Files

from git_lot.runners.environments.python_projects import native_sources


def test_native_sources_are_found_at_any_depth():
    deep = "d/" * 1100 + "fast.c"
    files = Files({deep: "", "a.h": "", "a.py": "", "tests/fixture.c": ""})
    assert native_sources(files, "").keys() == {deep, "a.h"}
