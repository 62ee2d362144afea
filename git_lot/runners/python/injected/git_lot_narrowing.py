"""The parts of our pytest plugin that make a run differ from the gate's command as it is written."""

import gc
import os
from importlib.machinery import SourceFileLoader
from importlib.util import cache_from_source
from types import FunctionType

import git_lot_task as task
import pytest
from git_lot_notes import from_root
from git_lot_observer import path_of
from git_lot_system import Any, Iterator
from git_lot_task import IS_WHOLE_GATE, LISTS_ONLY, ONLY

# These hooks see the end of the whole session, and can change its status.
FINAL_HOOKS = ("cmdline_main", "runtestloop", "sessionfinish", "terminal_summary", "unconfigure")
# Plugins that use such a hook, and are known to make no check that a part would miss.
HARMLESS_PLUGINS = (
    "_pytest _hypothesis_pytestplugin pytest_cov pytest_django pytest_rerunfailures xdist".split()
)


def spare_needless_work(config: Any) -> None:
    """Turn off what a listing or a few tests don't need. Call it before the first conftest is loaded."""
    if IS_WHOLE_GATE and (ONLY or LISTS_ONLY):
        config.known_args_namespace.no_cov = True
    if LISTS_ONLY:
        gc.disable()
        _rewrite_no_asserts(config.pluginmanager.rewrite_hook)


def _rewrite_no_asserts(loader: Any) -> None:
    """Skip the rewriting of asserts, which is most of the cost of collecting, unless its result is cached."""

    def exec_module(module: Any) -> None:
        file = module.__spec__.origin
        cached = cache_from_source(file)[: -len(".pyc")] + f"-pytest-{pytest.__version__}.pyc"
        if os.path.exists(cached):
            type(loader).exec_module(loader, module)
        else:
            SourceFileLoader(module.__name__, file).exec_module(module)

    loader.exec_module = exec_module


def _leads_to_selection(path: Any) -> bool:
    """Return True for a selected file, or a directory above one."""
    place = from_root(path)
    return not place or place in ONLY or any(file.startswith(f"{place}/") for file in ONLY)


def _is_passed_over(path: Any) -> "bool | None":
    """Return True to leave a path out, or None to leave the choice to the project's own settings."""
    # Before pytest 8, a package is collected through its `__init__.py`.
    return None if _leads_to_selection(path) or os.path.basename(path) == "__init__.py" else True


def _beginnings_of_wanted_tests(collector: Any) -> "tuple[str, ...]":
    """Return how the selected functions' names begin. That fits any name unless all of them are surely tests."""
    names = [name.rpartition("::")[2] for name in ONLY.get(from_root(path_of(collector)), ())]
    values = vars(collector.module)
    holders = [values, *(vars(value) for value in values.values() if issubclass(type(value), type))]
    for name in names:
        if not any(name in holder and collector.istestfunction(holder[name], name) for holder in holders):
            return ("",)
    return tuple(names) or ("",)


class Selector:
    """Collects and runs only the selected tests."""

    def __init__(self) -> None:
        self.wanted: dict[str, tuple[str, ...]] = {}

    if int(pytest.__version__.partition(".")[0]) in range(1, 7):

        @pytest.hookimpl(tryfirst=True)
        def pytest_ignore_collect(self, path: Any) -> "bool | None":
            return _is_passed_over(path)
    else:

        @pytest.hookimpl(tryfirst=True)
        def pytest_ignore_collect(self, collection_path: Any) -> "bool | None":  # type: ignore[misc]
            return _is_passed_over(collection_path)

    def pytest_sessionstart(self, session: Any) -> None:
        # A file that is an argument is collected whatever the hook above says.
        args = session.config.args
        args[:] = [arg for arg in args if not os.path.isfile(arg) or _leads_to_selection(arg)]

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: object) -> "list[Any] | None":
        """Skip making the tests that are not asked for, which may have thousands of parameters."""
        path = path_of(collector)
        if path not in self.wanted:
            self.wanted[path] = _beginnings_of_wanted_tests(collector)
        if name.startswith(self.wanted[path]) or type(obj) is not FunctionType:
            return None
        return []

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: "list[Any]") -> None:
        files = {path: from_root(path) for path in set(map(path_of, items))}
        tests = {item: (files[path_of(item)], item.nodeid.partition("::")[2]) for item in items}
        kept = task.selected(tests.values())
        items[:] = [item for item in items if tests[item] in kept]
        if any(ONLY.values()):  # Single tests come the likeliest first. Whole files keep their usual order.
            ranks = {file: rank for rank, file in enumerate(ONLY)}
            items.sort(key=lambda item: ranks[tests[item][0]])


def _is_surely_marked(item: Any, name: str) -> bool:
    """Return True if the test has this mark with no condition, or with one that is already known to be true."""
    for mark in item.iter_markers(name):
        conditions = [mark.kwargs["condition"]] if "condition" in mark.kwargs else mark.args
        if not conditions or any(condition is True for condition in conditions):
            return True
    return False


def _outcome_in_listing(item: Any) -> str:
    """Return the outcome that a test's marks make certain, or else "listed"."""
    if item.config.pluginmanager.has_plugin("skipping"):
        if item.get_closest_marker("skip") or _is_surely_marked(item, "skipif"):
            return "skipped"
        if _is_surely_marked(item, "xfail") and not item.config.option.runxfail:
            return "todo"
    if type(item).__name__ == "TestCaseFunction":
        return task.listed_outcome(item.cls, getattr(item.cls, item.name, None))
    return "listed"


class Lister:
    """Reports the tests without running them."""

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
    """Return the name of a hook that may judge the tests as a whole, as one for unused snapshots does, if any."""
    for name in FINAL_HOOKS:
        for hook in getattr(config.hook, f"pytest_{name}").get_hookimpls():
            module = str(getattr(hook.function, "__module__", hook.plugin_name))
            package = module.partition(".")[0]
            if package not in HARMLESS_PLUGINS and not package.startswith("git_lot_"):
                return f"pytest_{name} in '{module}'"
    return ""


class Splitter:
    """Runs one part of the tests. Every file is collected, since importing one may affect the tests of another."""

    def __init__(self, config: Any, recorder: Any) -> None:
        self.config, self.recorder = config, recorder
        self.left_out: set[str] = set()

    def _obstacle(self) -> str:
        if self.config.pluginmanager.has_plugin("dsession"):
            return "a run under xdist can't be split, and already shares its tests among the cores"
        coverage = self.config.pluginmanager.get_plugin("_cov")
        is_only_shown = IS_WHOLE_GATE and coverage and not coverage.options.cov_fail_under
        if task.measures_coverage() and not is_only_shown:
            return task.NO_PARTS_UNDER_COVERAGE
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
        self._give_up_at_an_obstacle()  # Collecting may have loaded more conftests.

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: "list[Any]") -> "Iterator[None]":
        yield
        units = {item: task.unit_in(*self.recorder.test(item.nodeid)) for item in items}
        self.left_out = {unit for unit in set(units.values()) if not task.falls_to_this_part(unit)}
        self.recorder.journal.leave_out(self.left_out)
        self.config.hook.pytest_deselected(items=[item for item in items if units[item] in self.left_out])
        items[:] = [item for item in items if units[item] not in self.left_out]

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        if self.left_out and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK


class FailureIgnorer:
    """Keeps failed tests out of the session's count, so that plugins make the checks of a passing run."""

    def pytest_sessionstart(self, session: Any) -> None:
        self.session = session

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_logreport(self, report: Any) -> "Iterator[None]":
        count = self.session.testsfailed
        yield
        if report.when in ("setup", "call", "teardown"):  # and so is not of a worker that died
            self.session.testsfailed = count
