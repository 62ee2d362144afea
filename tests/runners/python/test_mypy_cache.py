"""mypy's cache lasts from run to run, and changes no verdict."""

import pytest
from support import script

pytestmark = pytest.mark.slow

# `int` and `str` are equally long, so mypy can tell the two only by the file's time.
GOOD, BAD = "x: int\n", "x: str\n"
MAIN = "from lib import x\n\ny: int = x\n"
PLUGIN = """
from mypy.plugin import Plugin
from {helper} import ALLOWED

class Strict(Plugin):
    def get_function_hook(self, name):
        return self.check if name == "lib.f" else None

    def check(self, call):
        if not ALLOWED:
            call.api.fail("not allowed", call.context)
        return call.default_return_type

def plugin(version):
    return Strict
"""


def publish(project, run="mypy -v --no-site-packages main.py", files=None):
    contract = f'[gates.types]\nrun = "{run}"\n'
    project.publish({".lot/contract.toml": contract, "main.py": MAIN, "lib.py": GOOD} | (files or {}))


def is_warm(project, files, *options):
    """Make a harmless change, and say whether mypy then had a cache."""
    assert project.write(files).passes("verify", *options).ran == [("types", "candidate")]
    return "Metadata fresh for builtins" in project.run("git", "lot", "show", "--log", "types").stdout


def fails(project, files):
    return project.write(files).lot("verify")["verdict"] == "fail"


def test_it_lasts_and_sees_each_edit_of_the_same_size(project, sandbox):
    publish(project, files={"notes.txt": "one"})
    assert not is_warm(project, {"main.py": MAIN + "# 1\n"})
    assert is_warm(project, {"main.py": MAIN + "# 2\n", "notes.txt": "two"})
    assert project.write({"notes.txt": "three"}).passes("verify").ran == []
    for number in range(2):  # The warm run did not open `lib.py`, and a failure has the base run too.
        assert fails(project, {"lib.py": f"{BAD}# {number}\n"})
        assert is_warm(project, {"lib.py": f"{GOOD}# {number}\n"})
    assert not is_warm(project, {}, "--no-cache")


def test_it_sees_an_edit_of_the_same_size_in_the_base(project):
    publish(project)
    project.write({"main.py": MAIN + "# 1\n"}).passes("verify")
    project.publish({"lib.py": BAD})
    assert fails(project, {"main.py": MAIN + "# 2\n"})


@pytest.mark.parametrize(
    ("run", "files"),
    [
        (
            "./check.sh",
            {"check.sh": script("python -m mypy -v --no-site-packages --cache-dir .cache/types main.py")},
        ),
        (
            "make types",
            {
                "Makefile": "types:\n\tmypy -v --no-site-packages main.py\n",
                "mypy.ini": "[mypy]\ncache_dir = ~/c\n",
            },
        ),
    ],
)
def test_it_lasts_behind_a_script_and_with_a_folder_of_the_projects_choice(project, home, run, files):
    publish(project, run, files)
    assert not is_warm(project, {"main.py": MAIN + "# 1\n"})
    assert is_warm(project, {"main.py": MAIN + "# 2\n"})
    assert not (home / "c").exists()


def test_the_rest_of_the_gate_does_not_find_it(project):
    publish(
        project,
        "./check.sh",
        {"check.sh": script('test -z "$(git ls-files -o)" && mypy -v --no-site-packages main.py')},
    )
    assert not is_warm(project, {"main.py": MAIN + "# 1\n"})
    assert is_warm(project, {"main.py": MAIN + "# 2\n"})


def test_a_script_finds_the_cache_that_it_names(project):
    publish(project, "./check.sh", {"check.sh": script("mypy main.py && rm -r .mypy_cache")})
    project.write({"main.py": MAIN + "# 1\n"}).passes("verify")


def test_two_folders_with_like_files_do_not_share_one(project):
    files = {"a/main.py": MAIN, "a/lib.py": GOOD, "b/main.py": MAIN, "b/lib.py": BAD}
    publish(
        project, "./check.sh", files | {"check.sh": script("cd a && mypy main.py && cd ../b && mypy main.py")}
    )
    assert fails(project, {"lib.py": ""})


def test_it_goes_with_a_setting_that_mypy_does_not_compare(project):
    config = "[mypy]\nreport_deprecated_as_note = {}\nenable_error_code = deprecated\n"
    lib = "from typing_extensions import deprecated\n\n@deprecated('')\ndef f() -> None: ...\n"
    publish(project, files={"mypy.ini": config.format(True), "lib.py": lib, "main.py": "from lib import f\n"})
    project.write({"lib.py": lib + "# 1\n"}).passes("verify")
    assert fails(project, {"mypy.ini": config.format(False)})


def test_it_goes_with_a_renamed_module(project):
    publish(project)
    project.write({"main.py": MAIN + "# 1\n"}).passes("verify")
    assert not is_warm(project, {"lib.py": None, "lib.pyi": GOOD})


def test_it_is_not_kept_with_a_plugin_of_the_tree(project):
    files = {
        "mypy.ini": "[mypy]\nplugins = app.strict\n",
        "app/strict.py": PLUGIN.format(helper="app.values"),
    }
    files |= {"lib.py": "def f() -> None: ...\n", "main.py": "import lib\nlib.f()\n"}
    publish(project, "python -m mypy main.py", files | {"app/values.py": "ALLOWED = True\n"})
    project.write({"app/values.py": "ALLOWED = 1\n"}).passes("verify")
    assert fails(project, {"app/values.py": "ALLOWED = 0\n"})


def test_a_warm_run_depends_on_a_module_outside_the_repository(project, tmp_path):
    (tmp_path / "stubs").mkdir()
    (tmp_path / "stubs/far.pyi").write_text(GOOD)
    config = "[mypy]\nmypy_path = $HOME/../stubs\n"
    publish(project, files={"mypy.ini": config, "lib.py": "from far import x\n"})
    assert not is_warm(project, {"main.py": MAIN + "# 1\n"})
    assert is_warm(project, {"main.py": MAIN + "# 2\n"})
    (tmp_path / "stubs/far.pyi").write_text(BAD)
    assert fails(project, {})


def test_it_goes_with_a_killed_run(project):
    check = script("mypy -v --no-site-packages main.py && if grep -q die main.py; then kill -9 $$; fi")
    publish(project, "./check.sh", {"check.sh": check, "main.py": MAIN + "# die\n"})
    project.write({"lib.py": GOOD + "# 1\n"}).lot("verify")
    assert not is_warm(project, {"main.py": MAIN})
