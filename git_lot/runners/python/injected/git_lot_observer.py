"""The part of our pytest plugin that notes what pytest loaded as tests, plugins and config."""

from __future__ import annotations

import os
import sys
from fnmatch import fnmatch
from types import FunctionType
from typing import Any, Generator

import pytest
from git_lot_modules import NOTES, file_of, home_of
from git_lot_reach import REACH

# Only pytest's section of these is protected, and by their names.
SHARED_CONFIGS = ("pyproject.toml", "tox.ini", "setup.cfg")


def path_of(node: Any) -> str:
    return str(getattr(node, "path", None) or node.fspath)


def _fits(path: str, pattern: str) -> bool:
    return fnmatch(path, f"*/{pattern}") if "/" in pattern else fnmatch(os.path.basename(path), pattern)


def _outermost_name(function: object) -> str:
    """A function's name, or that of the class that it is a method of."""
    return str(getattr(function, "__qualname__", "")).partition(".")[0]


def _is_fixture(value: object) -> bool:
    if type(value) is FunctionType:  # before pytest 8.4
        return hasattr(value, "_pytestfixturefunction")
    return type(value).__name__ == "FixtureFunctionDefinition"


def _declares_fixtures(module: object) -> bool:
    """False of a module whose plain function someone else made a fixture of."""
    return any(hasattr(module, name) for name in ("pytest", "fixture", "pytest_asyncio"))


class Observer:
    def __init__(self, config: Any) -> None:
        self.config = config
        self.modules: set[object] = set()
        self.classes: set[type] = set()
        self.origins: set[tuple[int, str]] = set()
        NOTES.begin()

    def pytest_collectstart(self, collector: Any) -> None:
        is_module = isinstance(collector, pytest.Module) and not isinstance(collector, pytest.Package)
        if is_module and type(collector).__module__ != "_pytest.doctest":
            path = path_of(collector)
            patterns = [pattern for pattern in self.config.getini("python_files") if pattern != "*.py"]
            if any(_fits(path, pattern) for pattern in patterns):
                NOTES.add("named", path)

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
                NOTES.add("doctests", path)
            return
        NOTES.add("collected", path)
        if item.module is not None:
            self.modules.add(item.module)
        if item.cls is not None:
            self.classes.add(item.cls)
        name = item.originalname or item.name
        function = getattr(item.cls or item.module, name, None)
        if getattr(function, "__name__", "") == name:  # and so is no decorator's wrapper
            NOTES.add("support", home_of(function), _outermost_name(function))
        if not {"pytester", "testdir"}.isdisjoint(item.fixturenames):
            NOTES.add("runs-pytest", path)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> None:
        name = item.nodeid.partition("::")[2].partition("[")[0].partition("@")[0]
        shared = [f"fixture {fixture}" for fixture in getattr(item, "fixturenames", ())]
        REACH.enter(path_of(item), name if isinstance(item, pytest.Function) else "", shared)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        """Puts what a shared fixture calls down to every test that uses it."""
        user = REACH.user
        if fixturedef.scope != "function":
            REACH.uses[user].add(f"fixture {fixturedef.argname}")
            REACH.switch_to(f"fixture {fixturedef.argname}")
        yield
        REACH.switch_to(user)

    def _note_config(self) -> None:
        ini = str(getattr(self.config, "inipath", None) or getattr(self.config, "inifile", None) or "")
        if os.path.basename(ini) not in SHARED_CONFIGS:
            NOTES.add("config", ini)
        for arg in map(str, self.config.invocation_params.args):
            if arg.startswith("@"):
                NOTES.add("config", arg[1:])

    def _note_plugins(self) -> None:
        manager = self.config.pluginmanager
        for plugin in manager.get_plugins():
            file = file_of(plugin)
            NOTES.add("config" if os.path.basename(file) == "conftest.py" else "plugin", file)
            if file:
                self.modules.add(plugin)
        for plugin, _ in manager.list_plugin_distinfo():
            NOTES.add("entry-point", file_of(plugin))
        for hook in list(vars(manager.hook).values()):
            for implementation in hook.get_hookimpls() if hasattr(hook, "get_hookimpls") else ():
                function = implementation.function
                NOTES.add("plugin", home_of(function), _outermost_name(function))

    def _note_fixtures(self) -> None:
        holders = [*self.modules, *{base for cls in self.classes for base in cls.__mro__}]
        for fixture in [value for holder in holders for value in vars(holder).values() if _is_fixture(value)]:
            if _declares_fixtures(sys.modules.get(getattr(fixture, "__module__", ""))):
                NOTES.add("plugin", home_of(fixture), _outermost_name(fixture))

    def _note_rewritten(self) -> None:
        if "*.py" in self.config.getini("python_files"):  # pytest then rewrites every module
            return
        for module in list(sys.modules.values()):
            if NOTES.source(file_of(module)):
                loader = object.__getattribute__(module, "__dict__").get("__loader__")
                if type(loader).__name__ == "AssertionRewritingHook":
                    NOTES.add("rewritten", file_of(module))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._note_config()
        self._note_plugins()
        self._note_fixtures()
        self._note_rewritten()
        for cls in self.classes:
            NOTES.add_test_class(cls)
        NOTES.end(list(self.modules))
        plugins = map(file_of, self.config.pluginmanager.get_plugins())
        REACH.write([file for file in plugins if os.path.basename(file) != "conftest.py"])
