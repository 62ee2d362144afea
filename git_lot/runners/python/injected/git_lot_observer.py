"""The part of our pytest plugin that notes what pytest loaded as tests, plugins and config."""

import os
import sys
from fnmatch import fnmatch
from types import FunctionType

import pytest
from git_lot_modules import LOADED
from git_lot_notes import file_of, home_of, namespace_of
from git_lot_reach import REACH
from git_lot_system import Any, Iterator

# Only pytest's section of these is protected, and by their names.
SHARED_CONFIGS = ("pyproject.toml", "tox.ini", "setup.cfg")


def path_of(node: Any) -> str:
    return str(getattr(node, "path", None) or node.fspath)


def config_file_of(config: Any) -> str:
    return str(getattr(config, "inipath", None) or getattr(config, "inifile", None) or "")


def _fits(path: str, pattern: str) -> bool:
    return fnmatch(path, f"*/{pattern}") if "/" in pattern else fnmatch(os.path.basename(path), pattern)


def _outermost_name(function: object) -> str:
    """Return a function's name, or that of the class that it is a method of."""
    return str(getattr(function, "__qualname__", "")).partition(".")[0]


def _is_fixture(value: object) -> bool:
    if type(value) is FunctionType:  # before pytest 8.4
        return hasattr(value, "_pytestfixturefunction")
    return type(value).__name__ == "FixtureFunctionDefinition"


def _declares_fixtures(module: object) -> bool:
    """Return False for a module that has only plain functions, of which another has made fixtures."""
    return any(hasattr(module, name) for name in ("pytest", "fixture", "pytest_asyncio"))


class Observer:
    def __init__(self, config: Any) -> None:
        self.config = config
        self.modules: set[object] = set()
        self.classes: set[type] = set()
        self.origins: set[tuple[int, str]] = set()
        LOADED.begin()

    def pytest_collectstart(self, collector: Any) -> None:
        is_module = isinstance(collector, pytest.Module) and not isinstance(collector, pytest.Package)
        if is_module and type(collector).__module__ != "_pytest.doctest":
            path = path_of(collector)
            patterns = [pattern for pattern in self.config.getini("python_files") if pattern != "*.py"]
            if any(_fits(path, pattern) for pattern in patterns):
                LOADED.add("named", path)

    def pytest_itemcollected(self, item: Any) -> None:
        # A function with many parameters is looked at once.
        origin = (id(item.parent), getattr(item, "originalname", None) or item.name)
        if origin not in self.origins:
            self.origins.add(origin)
            self._note_test(item)

    def _note_test(self, item: Any) -> None:
        path = path_of(item)
        if not isinstance(item, pytest.Function):
            # Plugins also make tests of source files, to lint them or to run their examples.
            if not path.endswith((".pyi", ".pyx")):
                LOADED.add("doctests", path)
            return
        LOADED.add("collected", path)
        if item.module is not None:
            self.modules.add(item.module)
        if item.cls is not None:
            self.classes.add(item.cls)
        name = item.originalname or item.name
        function = getattr(item.cls or item.module, name, None)
        if getattr(function, "__name__", "") == name:  # and so is no decorator's wrapper
            LOADED.add("support", home_of(function), _outermost_name(function))
        if not {"pytester", "testdir"}.isdisjoint(item.fixturenames):
            LOADED.add("runs-pytest", path)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> None:
        name = item.nodeid.partition("::")[2].partition("[")[0].partition("@")[0]
        shared = [f"fixture {fixture}" for fixture in getattr(item, "fixturenames", ())]
        REACH.enter(path_of(item), name if isinstance(item, pytest.Function) else "", shared)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> "Iterator[None]":
        """Attribute what a shared fixture calls to every test that uses it."""
        user = REACH.user
        if fixturedef.scope != "function":
            REACH.uses[user].add(f"fixture {fixturedef.argname}")
            REACH.switch_to(f"fixture {fixturedef.argname}")
        yield
        REACH.switch_to(user)

    def _note_config(self) -> None:
        ini = config_file_of(self.config)
        if os.path.basename(ini) not in SHARED_CONFIGS:
            LOADED.add("config", ini)
        for arg in map(str, self.config.invocation_params.args):
            if arg.startswith("@"):
                LOADED.add("config", arg[1:])

    def _note_plugins(self) -> None:
        manager = self.config.pluginmanager
        for plugin in manager.get_plugins():
            file = file_of(plugin)
            LOADED.add("config" if os.path.basename(file) == "conftest.py" else "plugin", file)
            if file:
                self.modules.add(plugin)
        for plugin, _ in manager.list_plugin_distinfo():
            LOADED.add("entry-point", file_of(plugin))
        for hook in list(vars(manager.hook).values()):
            for implementation in hook.get_hookimpls() if hasattr(hook, "get_hookimpls") else ():
                function = implementation.function
                LOADED.add("plugin", home_of(function), _outermost_name(function))

    def _note_fixtures(self) -> None:
        holders = [*self.modules, *{base for cls in self.classes for base in cls.__mro__}]
        for fixture in [value for holder in holders for value in vars(holder).values() if _is_fixture(value)]:
            if _declares_fixtures(sys.modules.get(getattr(fixture, "__module__", ""))):
                LOADED.add("plugin", home_of(fixture), _outermost_name(fixture))

    def _note_rewritten(self) -> None:
        if "*.py" in self.config.getini("python_files"):  # pytest then rewrites every module
            return
        for module in list(sys.modules.values()):
            if type(namespace_of(module).get("__loader__")).__name__ == "AssertionRewritingHook":
                LOADED.add("rewritten", file_of(module))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._note_config()
        self._note_plugins()
        self._note_fixtures()
        self._note_rewritten()
        for cls in self.classes:
            LOADED.add_test_class(cls)
        LOADED.end(self.modules)
        plugins = map(file_of, self.config.pluginmanager.get_plugins())
        REACH.write([file for file in plugins if os.path.basename(file) != "conftest.py"])
