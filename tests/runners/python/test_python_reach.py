"""Which Python tests an edit can affect, and which it is likely to."""

import pytest
from msgspec.structs import replace
from runners.direct import observed_run
from runners.followed import affected

from git_lot.rules.reports import Ending, Part, Run, Task
from git_lot.runners.results.footprints import combined

WITH_CALLS = Task(is_for_advice=True)


class Recorded:
    def __init__(self, place, files, command, task=None):
        self.files = files
        report, footprint = observed_run(place, files, command, task=task)
        self.run = Run(Ending.EXITED, 0, 0, "", report=report, footprint=footprint)
        assert self.run.has_no_failure

    def affected(self, path, text="edited = 1\n"):
        new = {name: item for name, item in (self.files | {path: text}).items() if item is not None}
        found = affected(self.run, self.files, new)
        return found and {each.file.removesuffix(".py").rpartition("test_")[2] for each in found}

    def likely(self, path, old, new):
        text = self.files.get(path, "")
        assert old in text
        return affected(self.run, self.files, self.files | {path: text.replace(old, new)}, is_for_advice=True)

    def likely_names(self, *edit):
        return {name for each in self.likely(*edit) for name in each.names or [each.file]}


def case(body, top=""):
    return f"{top}\nimport unittest\nclass T(unittest.TestCase):\n    def test_it(self): {body}\n"


MODULES = {
    **{f"app/{name}.py": "x = 1\n" for name in ("deep", "late", "patched", "read", "shared", "unused")},
    "app/__init__.py": "",
    "app/top.py": "\ufefffrom . import deep\r\n",
    "data.json": "{}",
    "test_top.py": case("pass", "from app import top"),
    "test_late.py": case("import app.late"),
    "test_later.py": case("from app import late, read, shared"),
    "test_patch.py": case("mock.patch('app.patched.x').start()", "from unittest import mock"),
    "test_read.py": case("open('app/read.py').close(); open('data.json').close()"),
    "test_sibling.py": case("app.deep.x", "import app"),
    "test_computed.py": case("__import__('app.' + 'late')"),
    "test_process.py": case("os.system('true')", "import os"),
}
ALWAYS = {"computed", "process"}


@pytest.mark.parametrize("command", ["pytest", "python -m unittest", "pytest -n1"])
def test_affected_tests_follow_imports_reads_and_processes(tmp_path, command):
    affected = Recorded(tmp_path, MODULES, command).affected
    assert affected("app/deep.py") == affected("app/deep.py", None) == {"top", "sibling"} | ALWAYS
    assert affected("app/late.py") == {"late", "later"} | ALWAYS
    assert affected("app/patched.py") == {"patch"} | ALWAYS
    assert affected("app/read.py") == {"read", "later"} | ALWAYS
    assert affected("test_top.py") == {"top"} | ALWAYS
    assert affected("test_top.py", None) == ALWAYS
    assert affected("test_new.py") == {"new"} | ALWAYS
    for unknown in ("data.json", "app/unused.py", "app/new.py", "conftest.py", "pytest.ini"):
        assert affected(unknown) is None


def test_what_a_module_does_at_import_can_affect_any_test(tmp_path):
    files = {
        "registry.py": "found = []\ndef register(f): found.append(f)\n",
        "plugin.py": "from registry import register\nimport helper\n@register\ndef f(): return helper.x\n",
        "helper.py": "x = 1\n",
        "plain.py": "from functools import cache\n@cache\ndef f(): pass\n",
        "test_a.py": case("pass", "import plugin, plain"),
        "test_b.py": case("registry.found[0]()", "import registry"),
    }
    affected, plain = Recorded(tmp_path, files, "python -m unittest").affected, files["plain.py"]
    assert affected("helper.py") is None
    assert affected("plain.py", plain.replace("pass", "print()")) == {"a"}
    assert affected("plain.py", plain + "import os\nos.environ['SKIP'] = '1'\n") is None
    assert affected("test_new.py", "import registry\n_ = registry.found.clear()\n") is None


MOCKING = """\
import unittest
from unittest import mock
class T(unittest.TestCase):
    def test_it(self):
        names = "getcwd access stat path.abspath path.isfile path.basename".split()
        patches = [mock.patch(f"os.{name}") for name in names]
        mocks = [patch.start() for patch in patches]
        open("data.txt").close()
        mock.patch.stopall()
        self.assertFalse(any(each.called for each in mocks))
"""


def test_watching_calls_no_mock(tmp_path):
    recorded = Recorded(tmp_path, {"test_a.py": MOCKING, "data.txt": ""}, "python -m unittest", WITH_CALLS)
    assert recorded.likely_names("data.txt", "", "x") == {"T.test_it"}


def test_conftests_plugins_and_doctests_count_and_parts_add_up(tmp_path):
    files = dict.fromkeys(("near.py", "everywhere.py", "shown.py", "hidden.py"), "x = 1\n") | {
        "plugin.py": "import everywhere, logging.config\nlogging.config._resolve('hid' + 'den')\n",
        "a/conftest.py": "import near\n",
        "a/test_a.py": "def test_a(): pass\n",
        "b/test_b.py": "def test_b(): pass\n",
        "b/test_c.txt": ">>> import shown\n",
    }
    parts = [Task(part=Part(number, 2)) for number in (0, 1)]
    first, second = (Recorded(tmp_path, files, "python -m pytest -p plugin", task) for task in parts)
    first.run = replace(first.run, footprint=combined(part.run.footprint for part in (first, second)))
    assert first.affected("near.py") == {"a", "c.txt"}  # An example may import anything.
    assert first.affected("shown.py") == {"c.txt"}
    assert first.affected("everywhere.py") is first.affected("hidden.py") is None


SHAPES = """\
SIDES = 4
class Shape:
    def describe(self):
        return str(self.area())
class Square(Shape):
    def area(self):
        return SIDES
class Circle(Shape):
    def area(self):
        return 3
def dispatch(name):
    return globals()["do_" + name]()
def do_nothing():
    return None
def load():
    with open("size.txt") as file:
        return file.read()
"""
LIKELY = {
    "shapes/__init__.py": "from .kinds import Square, Circle as Round, dispatch, load\n",
    "shapes/kinds.py": SHAPES,
    "size.txt": "1",
    "conftest.py": "import pytest, shapes\n@pytest.fixture\ndef square():\n    return shapes.Square()\n",
    "test_a.py": "import shapes\ndef test_square(square): square.describe()\n"
    "def test_square_again(): pass\ndef test_round(): shapes.Round().describe()\n",
    "test_b.py": "from shapes import *\nclass TestB:\n    def test_area(self): assert Square().area() == 4\n"
    "def test_dispatch(): dispatch('nothing')\ndef test_load(): load()\n",
}


def test_likely_tests_are_those_that_called_the_changed_function_or_name_the_changed_value(tmp_path):
    recorded = Recorded(tmp_path, LIKELY, "pytest", WITH_CALLS)
    names, kinds = recorded.likely_names, "shapes/kinds.py"
    assert names(kinds, "return 3", "return 2") == {"test_round"}
    assert names(kinds, "SIDES = 4", "SIDES = 5") == {"TestB::test_area", "test_square"}
    assert names(kinds, "return None", "return 1") == {"test_dispatch"}
    assert names("size.txt", "1", "2") == {"test_load"}
    assert names("shapes/__init__.py", "Circle as Round, ", "") == {"test_round"}
    assert names("test_a.py", "def test_round", "def test_new(): pass\ndef test_round") >= {"test_new"}
    assert names(kinds, "SIDES = 4", "SIDES = (  # of a square\r\n4)") == set()
    assert names(kinds, "def load():", 'def load():\n    """Loads."""') == set()
    assert names("test_c.py", "", "def test_c(): pass") == {"test_c.py"}
    assert names("README.md", "", "Shapes") == names("pyproject.toml", "", "[tool.ruff]") == set()
    assert recorded.likely("pytest.ini", "", "[pytest]") is None
    assert recorded.likely("pyproject.toml", "", "[tool.pytest]\nstrict = true") is None
    assert recorded.likely(kinds, "return 3", "return (") is None

    only = tuple(recorded.likely(kinds, "SIDES = 4", "SIDES = 5"))
    report, _ = observed_run(tmp_path, LIKELY, "pytest", only)
    assert {case.id for case in report.cases} == {"test_b.py::TestB::test_area", "test_a.py::test_square"}


ELSEWHERE = """\
import multiprocessing, subprocess, sys, threading, pytest, app
@pytest.fixture(scope="session")
def shared(): return app.in_fixture()
def test_first(shared): pass
def test_second(shared): pass
def test_child(): subprocess.check_call([sys.executable, "-c", "import app; app.in_child()"])
def test_thread(): (thread := threading.Thread(target=app.in_thread)).start(); thread.join()
@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_pool(method):
    with multiprocessing.get_context(method).Pool(1) as pool:
        pool.apply(getattr(app, f"in_{method}"))
def test_cached(): app.cached()
def test_cached_again(): app.cached()
"""


def test_calls_count_in_children_threads_shared_fixtures_and_caches(tmp_path):
    places = ("fixture", "child", "thread", "fork", "forkserver", "spawn")
    app = "".join(f"def in_{place}(): return '{place}'\n" for place in places)
    app += "import functools\n@functools.cache\ndef cached(): return 'cached'\n"
    recorded = Recorded(tmp_path, {"app.py": app, "test_a.py": ELSEWHERE}, "python -m pytest", WITH_CALLS)

    def names(place):
        return recorded.likely_names("app.py", f"'{place}'", "0")

    assert names("fixture") == {"test_first", "test_second"}
    assert (names("child"), names("thread")) == ({"test_child"}, {"test_thread"})
    assert names("fork") == names("forkserver") == names("spawn") == {"test_pool"}
    assert names("cached") == {"test_cached", "test_cached_again"}


def test_a_test_that_takes_the_profiler_away_hides_no_later_call(tmp_path):
    tests = "import sys, app\ndef test_a(): sys.setprofile(None); app.f()\ndef test_b(): app.f()\ndef test_c(): pass\n"
    recorded = Recorded(tmp_path, {"app.py": "def f(): pass", "test_a.py": tests}, "pytest", WITH_CALLS)
    assert recorded.likely_names("app.py", "pass", "return 1") == {"test_a", "test_b"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("class Point:\n    x: int\n    y: int\n", "class Point:\n    y: int\n    x: int\n"),
        ("if True:\n    x = 1\nelse:\n    x = 2\n", "if True:\n    x = 2\nelse:\n    x = 1\n"),
        ("x = 1\nif False:\n    pass\n    x = 2\n", "x = 1\nif False:\n    pass\nx = 2\n"),
        ("try: x = 1\nexcept KeyError: x = 2\n", "try: x = 1\nexcept OSError: x = 2\n"),
        ("if __name__ != 'a':\n    x = 1\n", "if __name__ != 'a':\n    x = 2\n"),
    ],
    ids=["order", "branch", "indentation", "handler", "name"],
)
def test_moving_a_statement_or_changing_when_it_runs_is_a_change(tmp_path, old, new):
    files = {"app.py": old, "test_a.py": case("pass", "import app"), "test_b.py": case("pass")}
    assert Recorded(tmp_path, files, "python -m unittest").affected("app.py", new) == {"a"}
