"""The parts of our pytest plugin that make a run differ from the gate's command as it is written."""

from __future__ import annotations

import gc
import os
from importlib.machinery import SourceFileLoader
from importlib.util import cache_from_source
from types import FunctionType
from typing import Any, Generator

import pytest
from git_lot_observer import path_of
from git_lot_selection import (
    IS_WHOLE_GATE,
    LISTS_ONLY,
    NO_PARTS_UNDER_COVERAGE,
    ONLY,
    chosen,
    falls_to_this_part,
    from_root,
    leads_to_selection,
    listed_outcome,
    measures_coverage,
    unit_in,
)

# These hooks see the end of the whole session, and can change its status.
FINAL_HOOKS = ("cmdline_main", "runtestloop", "sessionfinish", "terminal_summary", "unconfigure")
# Plugins that use such a hook, and are known to make no check that a part would miss.
HARMLESS_PLUGINS = (
    "_pytest",
    "_hypothesis_pytestplugin",
    "pytest_cov",
    "pytest_django",
    "pytest_rerunfailures",
    "xdist",
)


def spare_needless_work(config: Any) -> None:
    """To be called before the first conftest is loaded."""
    if IS_WHOLE_GATE and (ONLY or LISTS_ONLY):
        config.known_args_namespace.no_cov = True
    if LISTS_ONLY:
        gc.disable()
        _rewrite_no_asserts(config.pluginmanager.rewrite_hook)


def _rewrite_no_asserts(loader: Any) -> None:
    """That is most of the cost of collecting. What an earlier run has rewritten is quickest as it is."""

    def exec_module(module: Any) -> None:
        file = module.__spec__.origin
        cached = cache_from_source(file)[: -len(".pyc")] + f"-pytest-{pytest.__version__}.pyc"
        if os.path.exists(cached):
            type(loader).exec_module(loader, module)
        else:
            SourceFileLoader(module.__name__, file).exec_module(module)

    loader.exec_module = exec_module


def _is_passed_over(path: object) -> bool | None:
    """None leaves the choice to the project's own settings."""
    # Before pytest 8, a package is collected through its `__init__.py`.
    if leads_to_selection(path) or os.path.basename(str(path)) == "__init__.py":
        return None
    return True


def _beginnings_of_wanted_tests(collector: Any) -> tuple[str, ...]:
    """Of their functions' names. It fits any name unless all that are asked for are surely those of tests."""
    names = [name.rpartition("::")[2] for name in ONLY.get(from_root(path_of(collector)), ())]
    values = vars(collector.module)
    holders = [values, *(vars(value) for value in values.values() if issubclass(type(value), type))]
    for name in names:
        if not any(name in holder and collector.istestfunction(holder[name], name) for holder in holders):
            return ("",)
    return tuple(names) or ("",)


class Selector:
    def __init__(self) -> None:
        self.wanted: dict[str, tuple[str, ...]] = {}

    if int(pytest.__version__.partition(".")[0]) in range(1, 7):

        @pytest.hookimpl(tryfirst=True)
        def pytest_ignore_collect(self, path: object) -> bool | None:
            return _is_passed_over(path)
    else:

        @pytest.hookimpl(tryfirst=True)
        def pytest_ignore_collect(self, collection_path: object) -> bool | None:  # type: ignore[misc]
            return _is_passed_over(collection_path)

    def pytest_sessionstart(self, session: Any) -> None:
        # A file that is an argument is collected whatever the hook above says.
        args = session.config.args
        args[:] = [arg for arg in args if not os.path.isfile(arg) or leads_to_selection(arg)]

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: object) -> list[Any] | None:
        """Spares the making of tests that are not asked for, which may have thousands of parameters."""
        path = path_of(collector)
        if path not in self.wanted:
            self.wanted[path] = _beginnings_of_wanted_tests(collector)
        if name.startswith(self.wanted[path]) or type(obj) is not FunctionType:
            return None
        return []

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        files = {path: from_root(path) for path in set(map(path_of, items))}
        tests = [(files[path_of(item)], item.nodeid.partition("::")[2], item) for item in items]
        names: dict[str, list[str]] = {file: [] for file in files.values()}
        for file, name, _ in tests:
            names[file].append(name)
        kept = {file: chosen(file, names[file]) for file in ONLY.keys() & names}
        tests = [test for test in tests if test[1] in kept.get(test[0], ())]
        if any(ONLY.values()):  # Single tests come the likeliest first. Whole files keep their usual order.
            ranks = {file: rank for rank, file in enumerate(ONLY)}
            tests.sort(key=lambda test: ranks[test[0]])
        items[:] = [item for _, _, item in tests]


def _is_surely_marked(item: Any, name: str) -> bool:
    """Whether the test has this mark with no condition, or with one that is already known to be true."""
    for mark in item.iter_markers(name):
        conditions = [mark.kwargs["condition"]] if "condition" in mark.kwargs else mark.args
        if not conditions or any(condition is True for condition in conditions):
            return True
    return False


def _outcome_in_listing(item: Any) -> str:
    """The outcome that a test's marks make certain, or else "listed"."""
    if item.config.pluginmanager.has_plugin("skipping"):
        if item.get_closest_marker("skip") or _is_surely_marked(item, "skipif"):
            return "skipped"
        if _is_surely_marked(item, "xfail") and not item.config.option.runxfail:
            return "todo"
    if type(item).__name__ == "TestCaseFunction":
        return str(listed_outcome(item.cls, getattr(item.cls, item.name, None)))
    return "listed"


class Lister:
    def __init__(self, config: Any, recorder: Any) -> None:
        self.recorder = recorder
        # Plugins then start no workers and no services. Being quiet, pytest does not print every test.
        config.option.collectonly, config.option.verbose = True, -2

    def pytest_collection_finish(self, session: Any) -> None:
        has_groups = getattr(session.config.option, "dist", "") == "loadgroup"
        if has_groups and any(item.get_closest_marker("xdist_group") for item in session.items):
            self.recorder.journal.incomplete("only xdist's workers know the ids of tests in groups")
        for item in session.items:
            self.recorder.journal.record(self.recorder.test(item.nodeid), _outcome_in_listing(item))
        gc.freeze()  # pytest collects garbage several times as it ends


def _check_over_all_tests(config: Any) -> str:
    """Name a hook that may judge the tests as a whole, as one for unused snapshots does. Empty if none may."""
    for name in FINAL_HOOKS:
        for hook in getattr(config.hook, f"pytest_{name}").get_hookimpls():
            module = str(getattr(hook.function, "__module__", hook.plugin_name))
            package = module.partition(".")[0]
            if package not in HARMLESS_PLUGINS and not package.startswith("git_lot_"):
                return f"pytest_{name} in '{module}'"
    return ""


class Splitter:
    """Every file is collected, since importing one may have an effect on the tests of another."""

    def __init__(self, config: Any, recorder: Any) -> None:
        self.config, self.recorder = config, recorder
        self.left_out: set[str] = set()

    def _obstacle(self) -> str:
        if self.config.pluginmanager.has_plugin("dsession"):
            return "a run under xdist can't be split, and already shares its tests among the cores"
        coverage = self.config.pluginmanager.get_plugin("_cov")
        is_only_shown = IS_WHOLE_GATE and coverage and not coverage.options.cov_fail_under
        if measures_coverage() and not is_only_shown:
            return str(NO_PARTS_UNDER_COVERAGE)
        check = _check_over_all_tests(self.config)
        return check and f"this suite can't be split, since {check} may check all its tests together"

    def _give_up_at_an_obstacle(self) -> None:
        obstacle = self._obstacle()
        if obstacle:
            self.recorder.journal.incomplete(obstacle)
            pytest.exit(obstacle)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self._give_up_at_an_obstacle()

    def pytest_collection_finish(self) -> None:
        """Collecting may have loaded more conftests."""
        self._give_up_at_an_obstacle()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Generator[None, Any, None]:
        yield
        units = [unit_in(*self.recorder.test(item.nodeid)) for item in items]
        self.left_out = {unit for unit in set(units) if not falls_to_this_part(unit)}
        for unit in sorted(self.left_out):
            self.recorder.journal.leave_out(unit)
        self.config.hook.pytest_deselected(
            items=[item for item, unit in zip(items, units) if unit in self.left_out]
        )
        items[:] = [item for item, unit in zip(items, units) if unit not in self.left_out]

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        if self.left_out and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK


class FailureIgnorer:
    """Keeps failed tests out of the session's count, so that plugins make the checks of a passing run."""

    def pytest_sessionstart(self, session: Any) -> None:
        self.session = session

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_logreport(self, report: Any) -> Generator[None, Any, None]:
        count = self.session.testsfailed
        yield
        if report.when in ("setup", "call", "teardown"):  # and so is not of a worker that died
            self.session.testsfailed = count
