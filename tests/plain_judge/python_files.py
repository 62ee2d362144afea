"""Writes a shop in Python, for pytest or for unittest."""

from textwrap import indent

from plain_judge.features import Feature

STATE = """\
from pathlib import Path

flags = set()


def is_ready():
    return "warm" in flags and "spoiled" not in flags


def read_number(name):
    return int((Path(__file__).parent.parent / "data" / name).read_text())
"""
HELPERS = """\
import os
import subprocess
import sys
import time
from pathlib import Path

results = {}


def sleep(seconds):
    if "SHOP_NO_SLEEP" not in os.environ:
        time.sleep(seconds)


def call_in_child(module, function):
    code = f"from shop import {module}; print({module}.{function}())"
    return int(subprocess.check_output([sys.executable, "-c", code]))


def read_bounds(path):
    return [int(word) for word in Path(path).read_text().split()[:2]]
"""
SPIES = """\
from contextlib import ExitStack
from unittest import mock

NAMES = [
    "builtins.open",
    *(f"os.{name}" for name in "open write close stat lstat readlink listdir getcwd getpid fspath".split()),
    *(f"os.path.{name}" for name in "abspath realpath normpath join exists isfile".split()),
]


def call(function):
    spies = {name: mock.Mock(side_effect=OSError(name)) for name in NAMES}
    with ExitStack() as stack:
        for name, spy in spies.items():
            stack.enter_context(mock.patch(name, spy))
        result = function()
    assert not [name for name, spy in spies.items() if spy.called]
    return result
"""
PYPROJECT = """\
[project]
name = "shop"
version = "1"
requires-python = ">=3.11"
dependencies = ["quoted"]

[tool.uv]
no-index = true
find-links = ["{wheel.parent}"]
"""
UV_LOCK = """\
version = 1
requires-python = ">=3.11"

[[package]]
name = "quoted"
version = "{version}"
source = {{ registry = "{wheel.parent}" }}
wheels = [{{ path = "{wheel}" }}]

[[package]]
name = "shop"
version = "1"
source = {{ virtual = "." }}
dependencies = [{{ name = "quoted" }}]

[package.metadata]
requires-dist = [{{ name = "quoted" }}]
"""
DATABASE = """\
import os

OUTSIDE = {outside!r}


def note(event):
    with open(OUTSIDE + "/events", "a") as events:
        events.write(event + "\\n")


def create():
    try:
        os.mkdir(OUTSIDE + "/database")
    except FileExistsError:
        note("clash")
        raise
    note("create")


def drop():
    note("drop")
    os.rmdir(OUTSIDE + "/database")
"""
CONFTEST = """\
import pytest

from tests import database


@pytest.fixture(scope="session", autouse=True)
def fresh_database():
    database.create()
    yield
    database.drop()
"""
MODULE_FIXTURES = """\
from tests import database

setUpModule = database.create
tearDownModule = database.drop
"""
# The plugins of our own suite would take longer to load than these tests take to run.
PLUGINS = ["hypothesispytest", "xdist", "xdist.looponfail", "git_repo", "workspace", "platformdirs"]
PYTEST_INI = "[pytest]\naddopts = " + " ".join(f"-p no:{name}" for name in PLUGINS) + "\n"


def files(shop):
    tree = {"shop/__init__.py": "", "shop/state.py": STATE, "tests/__init__.py": ""}
    tree["tests/helpers.py"] = HELPERS
    is_pytest = shop.setting.runner == "pytest"
    if is_pytest:
        tree["pytest.ini"] = PYTEST_INI
    if shop.setting.outside:
        tree["tests/database.py"] = DATABASE.format(outside=str(shop.setting.outside))
        if is_pytest:
            tree["tests/conftest.py"] = CONFTEST
    if shop.setting.feature is Feature.SPIES:
        tree["tests/spies.py"] = SPIES
    if shop.setting.feature is Feature.LOCKFILE:
        wheel = shop.setting.world.wheel(shop.locked_version)
        tree["pyproject.toml"] = PYPROJECT.format(wheel=wheel)
        tree["uv.lock"] = UV_LOCK.format(wheel=wheel, version=shop.locked_version)
    for name, module in shop.modules.items():
        tree[f"shop/{name}.py"] = module_text(module)
    for name, file in shop.check_files.items():
        tree[f"tests/test_{name}.py"] = check_file_text(shop, file)
    for check in shop.checks:
        if check.has_fixture:
            tree[fixture_path(check)] = check.bounds
    return tree


def fixture_path(check):
    return check.fixture_path or f"tests/data/{check.function}.txt"


def module_text(module):
    has_calls = any(function.calls for function in module.functions)
    parts = ["from shop import money, state\n" if has_calls else "from shop import state\n"]
    if any(function.adds_quote for function in module.functions):
        parts.append("from shop import quote\n")
    parts += [function_text(function) for function in module.functions]
    if module.is_garbled:
        parts.append("def (\n")
    return "\n\n".join(parts)


def function_text(function):
    lines = [f"def {function.name}():"]
    if function.warms:
        lines.append('state.flags.add("warm")')
    if function.spoils:
        lines.append('state.flags.add("spoiled")')
    if function.needs_warmth:
        lines += ["if not state.is_ready():", "    return -1"]
    value = f'state.read_number("{function.name}.txt")' if function.reads_data else function.value
    call = f" + money.{function.calls}()" if function.calls else ""
    if function.adds_quote:
        call += " + quote.read()"
    lines.append(f"return {value}{call} + {function.spelling} - {function.spelling}")
    return "\n    ".join(lines) + "\n"


def check_file_text(shop, file):
    head = f"# Layout {file.layout}\nimport {shop.setting.runner}\n\n"
    head += "".join(f"from shop import {name}\n" for name in shop.imports_of(file))
    head += "from tests import helpers\n"
    if any(check.has_spies for check in file.checks):
        head += "from tests import spies\n"
    gap = "\n" * (1 + file.layout % 2)
    checks = gap.join(check_text(shop, check) for check in file.checks)
    if shop.setting.runner == "pytest":
        return f"{head}\n\n{checks}"
    if shop.setting.outside:
        head += MODULE_FIXTURES
    return f"{head}\n\nclass Shop(unittest.TestCase):\n{indent(checks, '    ')}"


def check_text(shop, check):
    if shop.setting.runner == "pytest":
        mark, parameters, skip = "pytest.mark.skip", "", "pytest.skip"
    else:
        mark, parameters, skip = "unittest.skip", "self", "self.skipTest"
    head = f'@{mark}("not today")\n' if check.is_skipped else ""
    lines = [f"{head}def test_{check.name}({parameters}):"]
    if check.sleep:
        lines.append(f"helpers.sleep({check.sleep})")
    if check.fails_without:
        lines.append(f'assert "{check.fails_without}" in helpers.results')
    if check.skips_without:
        lines += [f'if not helpers.results.get("{check.skips_without}"):', f'    {skip}("nothing to go on")']
    module = shop.module_of(check.function)
    if check.in_child:
        lines.append(f'result = helpers.call_in_child("{module}", "{check.function}")')
    elif check.has_spies:
        lines.append(f"result = spies.call({module}.{check.function})")
    else:
        lines.append(f"result = {module}.{check.function}()")
    if check.skips_at_zero:
        lines += ["if result == 0:", f'    {skip}("turned off")']
    return "\n    ".join([*lines, *conclusion(check)]) + "\n"


def conclusion(check):
    if check.gives:
        return [f'helpers.results["{check.gives}"] = result']
    if check.has_fixture:
        return [f'low, high = helpers.read_bounds("{fixture_path(check)}")', "assert low <= result <= high"]
    return [f"assert result {'>=' if check.is_loose else '=='} {check.expected}"]
