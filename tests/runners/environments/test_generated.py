import os

import pytest
from runners.environments.samples import checked, install, python_project, side_commit

pytestmark = [pytest.mark.usefixtures("sandbox"), pytest.mark.needs("cargo", "cc")]

EXTENSION = """\
#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_fast"};
PyMODINIT_FUNC PyInit__fast(void) {
    PyObject *m = PyModule_Create(&module);
    PyModule_AddIntConstant(m, "ANSWER", 42);
    return m;
}
"""


def test_the_version_file_that_the_base_names_is_borrowed_and_no_other(project):
    body = "set -e; grep 1.2 src/calc/_version.py; test ! -e src/_version.py; echo 9 > src/calc/_version.py"
    project.publish(python_project(body, more='[tool.setuptools_scm]\nversion_file = "src/calc/_version.py"'))
    project.write({"src/calc/_version.py": "1.2", "src/_version.py": "", "a.txt": "two\n"}).passes("verify")
    assert (project / "src/calc/_version.py").read_text() == "1.2"
    project.write({"src/calc/_version.py": "1.3"}).stops("exit-status", "verify")


@pytest.mark.parametrize("flags", [["-e"], []], ids=["editable", "not-editable"])
@pytest.mark.slow
def test_a_compiled_extension_is_borrowed_while_it_is_current(project, flags):
    build = '[tool.setuptools]\next-modules = [{name = "calc._fast", sources = ["src/fast.c"]}]'
    body = "python -c 'from calc._fast import ANSWER; assert ANSWER == 42'"
    sources = {"src/fast.c": EXTENSION + '#include "fast.h"\n', "src/fast.h": "", "src/unused.h": ""}
    project.publish(python_project(body, "setuptools", build) | sources)
    install(project, *flags, ".")
    project.write({"a.txt": "two\n", "src/unused.h": None}).passes("verify")
    project.write({"src/fast.h": None}).stops("environment-stale", "verify")
    broken = {"src/fast.c": EXTENSION.replace("42", "41")}
    project.stops("environment-stale", "verify", "--commit", side_commit(project, broken))
    project.write(broken).stops("environment-stale", "verify")
    project.git("clean", "-qfdX")
    install(project, "--reinstall", *flags, ".")
    project.stops("exit-status", "verify")


def test_borrow_lends_ignored_paths_that_match_and_no_others(project):
    body = """
        set -e
        cat data/big/set.bin build/gen/api.h deep/er/x.mo
        test ! -e build/other.o
        test ! -e secret.key
        echo spoiled | tee data/big/set.bin deep/er/x.mo
    """
    files = checked(body, contract='borrow = ["data/", "/build/gen/*.h", "*.mo"]')
    project.publish(files | {".gitignore": "data/\nbuild/\n*.mo\n*.key\n", "deep/er/x.po": ""})
    lent = ["data/big/set.bin", "build/gen/api.h", "deep/er/x.mo"]
    project.write(dict.fromkeys([*lent, "build/other.o", "secret.key", "a.txt"], "mine")).passes("verify")
    assert [(project / path).read_text() for path in lent] == ["mine"] * 3


def test_a_borrowed_path_never_hides_a_tracked_one(project):
    body = "set -e; grep good conf.local; grep good node_modules/patched/x; grep lent node_modules/dep/x"
    project.publish(
        checked(body, contract='borrow = ["*.local"]') | {".gitignore": "*.local\nnode_modules/\n"}
    )
    project.write({"conf.local": "good", "node_modules/patched/x": "good", "node_modules/dep/x": "lent"})
    project.passes("verify")
    tracked = {"conf.local": "good", "node_modules/patched/x": "good", ".gitignore": ""}
    project.passes("verify", "--commit", side_commit(project, tracked))
    for path in ("conf.local", "node_modules/patched/x"):
        project.stops("exit-status", "verify", "--commit", side_commit(project, tracked | {path: "bad"}))


def test_nothing_is_placed_through_a_link_of_the_tree(project, tmp_path):
    project.publish(checked("true", contract='borrow = ["*.so"]') | {"lib/a.c": ""})
    (tmp_path / "elsewhere").mkdir()
    project.git("checkout", "-q", "-b", "side")
    project.git("rm", "-qr", "lib")
    (project / "lib").symlink_to(tmp_path / "elsewhere")
    commit = project.commit()
    project.git("checkout", "-q", "main")
    project.write({"lib/a.so": ""}).passes("verify", "--commit", commit)
    assert os.listdir(tmp_path / "elsewhere") == []


def test_a_borrowed_link_to_tracked_code_leads_to_the_checkouts(project):
    files = checked("grep good conf.local", contract='borrow = ["conf.local"]')
    project.publish(files | {".gitignore": "conf.local\n", "conf.dev": "good"})
    (project / "conf.local").symlink_to(project / "conf.dev")
    project.write({"a.txt": "two\n"}).passes("verify")
    project.stops("exit-status", "verify", "--commit", side_commit(project, {"conf.dev": "bad"}))
