"""What we put into a borrowed virtualenv must not show in tests, nor let their own runs into the results."""

import pytest
from runners.environments.samples import IGNORED, SOURCE, checked, install, python_project

NESTING = """\
import os, subprocess, sys, unittest

class Outer(unittest.TestCase):
    def test(self):
        env = {}
        command = f"{{sys.executable}} -m unittest inner; exit $?"
        self.assertEqual(subprocess.run(command, shell=True, env=env).returncode, 1)
"""
INNER = "import unittest\nclass Inner(unittest.TestCase):\n    def test(self):\n        self.fail()\n"
SABOTAGE = """\
import builtins, importlib.machinery, importlib.util, io, os, sys, types, urllib.parse
from pathlib import Path

called, site = [], sys.argv[1]
guard = sys.modules["git_lot_guard"]
finder = next(finder for finder in sys.meta_path if isinstance(finder, guard.Guard))
sys.path += [site, Path("no string")]

def spy(name, real):
    def called_by_guard(*args, **options):
        if sys._getframe(1).f_globals is guard_globals:
            called.append(name)
        return real(*args, **options)
    return called_by_guard

guard_globals, functions = vars(guard), (types.FunctionType, types.BuiltinFunctionType)
for module in (os, os.path, io, importlib.util, urllib.parse, builtins):
    for name, real in list(vars(module).items()):
        if isinstance(real, functions) and name not in ("__build_class__", "globals", "vars", "locals"):
            setattr(module, name, spy(name, real))
            if guard_globals.get(name) is real and module is not importlib.util:  # as pyfakefs does
                guard_globals[name] = spy(name, real)

import calc
assert calc.__file__.endswith("src/calc/__init__.py"), calc.__file__
assert finder.find_spec("absent") is None
assert not called, called
"""


@pytest.mark.slow
@pytest.mark.parametrize("env", ["{}", "{k: v for k, v in os.environ.items() if not k.startswith('GIT_')}"])
def test_a_runner_that_a_test_starts_adds_no_results(project, env):
    files = checked("python -m unittest outer", gate='runner = "unittest"')
    project.publish(files | {"outer.py": NESTING.format(env), "inner.py": INNER})
    install(project)
    tests = project.write({"a.txt": "two\n"}).passes("verify")["gates"][0]["tests"]
    assert sum(tests.values()) == tests["passed"] == 1


@pytest.mark.slow
def test_the_guard_calls_nothing_that_a_test_can_replace(project, tmp_path):
    site = tmp_path / "site-packages"
    project.publish(python_project(f"python -P sabotage.py {site}") | {"sabotage.py": SABOTAGE})
    project.run("uv", "pip", "install", "-q", "--target", str(site), ".")
    install(project)
    project.write({SOURCE: ""}).passes("verify")


# It is imported in place of the standard module, and passes every test.
STAND_IN = """\
import sys, unittest
unittest.TestCase.assertEqual = lambda *args: None
saved, sys.path[:] = sys.path[:], sys.path[1:]
del sys.modules["shutil"]
import shutil
sys.path[:] = saved
"""


def test_the_guard_does_not_hide_a_module_that_stands_in_for_a_runners_own(project):
    test = "import unittest, calc\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(calc.X, 1)\n"
    files = {".lot/contract.toml": '[gates.test]\nrun = "python -m unittest"\n', ".gitignore": IGNORED}
    project.publish(files | {"test_a.py": test, "calc.py": "X = 1\n"})
    install(project)
    project.write({"calc.py": "X = 2\n", "shutil.py": STAND_IN}).stops("original-test-failed", "verify")


def test_a_file_of_the_tree_cannot_take_the_place_of_our_hooks(project):
    files = checked("PYTHONPATH=. .venv/bin/python -c 'import sys; sys.modules[\"git_lot_guard\"]'")
    project.publish(files | {"git_lot_startup.py": ""})
    install(project)
    project.write({"a.txt": "two\n"}).passes("verify")
