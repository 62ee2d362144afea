"""What pytest and unittest say that they loaded. Each footprint is compared whole, so no code may be in it."""

import pytest
from runners.direct import guard_of, observed_run

CALC = {"calc.py": "def add(a, b):\n    assert a\n    return a + b\n"}
TEST = "from calc import add\ndef test_add(): assert add(1, 2) == 3\n"
PLAIN = CALC | {"tests/test_a.py": TEST}
FIXTURE = "import pytest\n@pytest.fixture\ndef three(): return 3\n"
HOOK = "def pytest_report_header(): return 'hello'\n"
EXAMPLE = ">>> 1 + 2\n3\n"
DOCUMENTED = 'def two():\n    """\n    >>> two()\n    2\n    """\n    return 2\n'
CASE = (
    "import unittest, calc\nclass A(unittest.TestCase):\n    def test_a(self): assert calc.add(1, 2) == 3\n"
)


def loaded(place, files, command):
    """The tests, the harness and the code with tests, of a run that passed."""
    report, footprint = observed_run(place, files, command)
    assert (report.incomplete, report.errors, footprint.is_complete) == ("", (), True)
    assert {case.outcome for case in report.cases} == {"passed"}
    return tuple(" ".join(part) for part in (footprint.tests, footprint.harness, footprint.code_with_tests))


EVERYTHING = CALC | {
    "ci/my.ini": "[pytest]\npython_files = verify_*.py\n"
    "addopts = -p by_option --doctest-modules --doctest-glob=*.rst --ignore=ci --ignore=conftest.py\n",
    "conftest.py": "import pytest, calc\npytest.register_assert_rewrite('compare', 'calc')\n"
    "pytest_plugins = ['extras', 'support.named', 'more.given']\nfrom starred import *\n"
    "pytest.fixture(name='made')(calc.add)\n",
    "by_option.py": HOOK,
    "by_entry_point.py": HOOK,
    "x-1.dist-info/METADATA": "Name: x\nVersion: 1\n",
    "x-1.dist-info/entry_points.txt": "[pytest11]\nx = by_entry_point\n",
    "extras/__init__.py": FIXTURE,
    "support/__init__.py": "",
    "support/named.py": "import calc\nfrom support.data import THREE\n" + FIXTURE,
    "support/data.py": "THREE = 3\n",
    "more/__init__.py": "",
    "more/given.py": FIXTURE,
    "starred.py": FIXTURE,
    "compare.py": "def same(a, b): assert a == b\n",
    "contract.py": "import calc\nclass Adds:\n    def test_adds(self): assert calc.add(1, 2) == 3\n",
    "shapes.py": "class Shape:\n    def area(self): return 0\n",
    "helpers.py": "def positive(a): assert a > 0\ndef double(a): return 2 * a\n",
    "documented.py": DOCUMENTED,
    "usage.rst": EXAMPLE,
    "prose.rst": "No examples.\n",
    "verify_input.py": "def is_valid(a): return True\n",
    "verify_sums.py": "from compare import same\nfrom contract import Adds\nfrom shapes import Shape\n"
    "from helpers import positive\nfrom verify_input import is_valid\n"
    "def expected(): return 3\nclass TestSums(Adds, Shape): pass\n" + TEST,
}


@pytest.mark.parametrize("options", ["", pytest.param("-n1", marks=pytest.mark.slow)])
def test_pytest_tells_its_tests_config_and_plugins_from_the_code(tmp_path, options):
    assert loaded(
        tmp_path, EVERYTHING, f"python -m pytest -c ci/my.ini --rootdir . --confcutdir . {options} ."
    ) == (
        "usage.rst verify_sums.py",
        "by_entry_point.py by_option.py ci/my.ini compare.py conftest.py contract.py extras/__init__.py "
        "more/__init__.py more/given.py starred.py support/__init__.py support/data.py support/named.py",
        "documented.py",
    )


USES_FIXTURE = "def test_it(three): assert three == 3\n"
OWN_CODE = {
    "a plugin": ({"clock.py": FIXTURE, "tests/test_a.py": USES_FIXTURE}, "-p clock"),
    "a plugin in a package": (
        {
            "pytest_clock/__init__.py": "from .fixtures import three\n",
            "pytest_clock/fixtures.py": FIXTURE,
            "pytest_clock/core.py": "def tick(): pass\n",
            "tests/test_a.py": "from pytest_clock.core import tick\n" + USES_FIXTURE,
        },
        "-p pytest_clock",
    ),
    "a library's plugin, tried with pytester": (
        PLAIN | {"clock.py": FIXTURE, "tests/test_a.py": TEST + "def test_it(pytester): pass\n"},
        "-p clock -p pytester",
    ),
    "a package with a hook": (
        {
            "calc/__init__.py": "import other\n" + CALC["calc.py"] + HOOK,
            "other.py": "",
            "tests/test_a.py": TEST,
        },
        "-p calc",
    ),
    "a module that pytest imports": (
        {"py.py": "from _pytest._py import path\n" + CALC["calc.py"]}
        | {"tests/test_a.py": TEST.replace("calc", "py")},
        "",
    ),
    "a module that the config names": (
        PLAIN | {"problems.py": "class Odd(Warning): pass\n"},
        "-W error::problems.Odd",
    ),
}


@pytest.mark.parametrize("kind", OWN_CODE)
def test_the_projects_own_code_is_no_harness(tmp_path, kind):
    files, options = OWN_CODE[kind]
    assert loaded(tmp_path, files, f"python -m pytest {options}") == ("tests/test_a.py", "", "")


def test_a_librarys_own_fixtures_are_harness(tmp_path):
    files = {"lib/__init__.py": "", "lib/calc.py": CALC["calc.py"], "lib/given.py": FIXTURE}
    files["tests/test_a.py"] = TEST.replace("calc", "lib.calc")
    assert loaded(tmp_path, files, "python -m pytest -p lib.given")[1] == "lib/given.py"


def test_a_pattern_that_collects_everything_makes_no_test_of_the_code(tmp_path):
    inline = "def two(): return 2\ndef test_two(): assert two() == 2\n"
    files = CALC | {"inline.py": inline, "sums.py": TEST}
    assert loaded(tmp_path, files, "python -m pytest -o python_files=*.py") == ("sums.py", "", "inline.py")


def standing_in(name):
    """A module that leaves no trace of itself in `sys.modules`."""
    return (
        "import sys\nsaved = sys.path[:]\nsys.path[:] = [p for p in saved if p and 'check out' not in p]\n"
        f"del sys.modules['{name}']\ntry:\n    import {name}\nfinally:\n    sys.path[:] = saved\n"
    )


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("python -m pytest", "argparse git_lot_journal iniconfig py"),
        ("make", "argparse iniconfig msvcrt warnings"),
    ],
)
def test_modules_that_stand_in_for_pytests_own_are_harness(tmp_path, command, names):
    files = PLAIN | {f"{name}.py": standing_in(name) for name in names.split()}
    files["tests/test_a.py"] = "import argparse\n" + TEST
    files["Makefile"] = "test:\n\tPYTHONPATH=.:$$PYTHONPATH pytest\n"
    files["git_lot_pytest.py"] = files["git_lot_startup.py"] = files["git_lot_modules.py"] = "1 / 0\n"
    assert loaded(tmp_path, files, command)[1].split() == [f"{name}.py" for name in names.split()]


def test_a_run_that_is_cut_short_gives_an_incomplete_footprint(tmp_path):
    files = {"test_a.py": "import os\ndef test_a(): os._exit(0)\n"}
    assert not observed_run(tmp_path, files, "python -m pytest")[1].is_complete


def test_unittest_tells_its_tests_and_base_classes_from_the_code(tmp_path):
    files = CALC | {
        "check_a.py": CASE + "import bases, check_input\nclass B(bases.Base):\n    def test_b(self): pass\n",
        "check_docs.py": "import doctest, documented\nfrom loading import load_tests\n",
        "check_input.py": "def is_valid(a): return True\n",
        "loading.py": "import doctest\ndef load_tests(loader, tests, pattern):\n"
        "    tests.addTests([doctest.DocTestSuite('documented'), doctest.DocFileSuite('usage.txt')])\n"
        "    return tests\n",
        "bases.py": "import unittest\nclass Base(unittest.TestCase): pass\n",
        "documented.py": DOCUMENTED,
        "usage.txt": EXAMPLE,
        "shutil.py": standing_in("shutil"),
    }
    tests, harness, mixed = loaded(tmp_path, files, "python -m unittest discover -p check_*.py")
    assert (tests, mixed) == ("check_a.py check_docs.py usage.txt", "documented.py")
    assert harness == "bases.py loading.py shutil.py"


def test_a_custom_unittest_runner_is_harness(tmp_path):
    files = CALC | {
        "test_a.py": CASE,
        "run.py": "import unittest\nfrom quiet import Runner\nunittest.main('test_a', testRunner=Runner)\n",
        "quiet.py": "import unittest, results\nclass Runner(unittest.TextTestRunner):\n"
        "    resultclass = results.Result\n",
        "results.py": "import unittest\nclass Result(unittest.TextTestResult): pass\n",
    }
    assert loaded(tmp_path, files, "python run.py") == ("test_a.py", "quiet.py results.py", "")


def test_names_protect_a_directory_of_tests_but_no_code_that_is_named_like_one():
    guard = guard_of({"tests/test_a.py": "", "testing/test_b.py": "", "spec/api.yaml": ""}, "pytest")
    held = ["testing/data.json", "pkg/test_c.py", "src/p/tests/test_d.py"]
    assert list(filter(guard.holds, [*held, "spec/api.yaml", "src/p/test_utils.py"])) == held
