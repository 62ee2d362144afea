"""The pytest plugin: it writes a journal, notes what was loaded and narrows a short run. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
from typing import Any, Generator

import pytest
from git_lot_journal import Journal, is_nested  # type: ignore[import-not-found]
from git_lot_modules import ROOTS  # type: ignore[import-not-found]
from git_lot_observer import Observer, path_of  # type: ignore[import-not-found]
from git_lot_selection import ONLY, chosen, from_root, leads_to_selection  # type: ignore[import-not-found]


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: Any) -> Generator[None, Any, None]:
    is_short = bool(ONLY) and not is_nested()
    # xdist's workers take longer to start than a few tests to run. But `loadgroup` is a part of the ids.
    if is_short and getattr(config.option, "numprocesses", None) and config.option.dist != "loadgroup":
        config.option.numprocesses, config.option.dist = 0, "no"
    outcome = yield
    if is_short:
        outcome.force_result(0)  # so that the gate's script goes on to its next call


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    is_our_worker = "git_lot" in getattr(config, "workerinput", ())
    if (is_nested() and not is_our_worker) or config.option.collectonly:
        return
    config.pluginmanager.register(Observer(config), "git-lot-observer")
    if ONLY:
        config.pluginmanager.register(Selector(), "git-lot-selector")
    if not is_our_worker:
        config.option.maxfail = 0  # a run that stops early says nothing of the other tests
        config.option.continue_on_collection_errors = True
        config.pluginmanager.register(Recorder(config), "git-lot-recorder")


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session: Any) -> None:
    # A pytest that a test starts may be unable to import this plugin; xdist's workers need it.
    if not session.config.pluginmanager.has_plugin("dsession"):
        others = [
            name for name in os.environ.pop("PYTEST_PLUGINS", "").split(",") if name and name != __name__
        ]
        if others:
            os.environ["PYTEST_PLUGINS"] = ",".join(others)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call: Any) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if call.excinfo is not None:
        error = call.excinfo.value
        # pytest-timeout ends a test with `pytest.fail`.
        refuted = isinstance(error, pytest.fail.Exception) and not str(error).startswith("Timeout")
        mismatch = type(error).__name__ in ("DocTestFailure", "MultipleDoctestFailures")
        report.git_lot_assertion = isinstance(error, AssertionError) or refuted or mismatch


def _explanation(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is not None:
        return str(crash.message)
    lines = str(report.longrepr).splitlines()
    return "\n".join([line[1:].strip() for line in lines if line.startswith("E ")] or lines[-12:])


def _is_above_root(path: object) -> bool:
    directory = os.path.dirname(os.path.realpath(str(path)))
    root: str = ROOTS[-1].rstrip("/")
    return root.startswith(os.path.join(directory, ""))


def _is_passed_over(path: object) -> bool | None:
    """None leaves the choice to the project's own settings."""
    # Before pytest 8, a package is collected through its `__init__.py`.
    if leads_to_selection(path) or os.path.basename(str(path)) == "__init__.py":
        return None
    return True


class Selector:
    if int(pytest.__version__.partition(".")[0]) in range(1, 7):

        def pytest_ignore_collect(self, path: object) -> bool | None:
            return _is_passed_over(path)
    else:

        def pytest_ignore_collect(self, collection_path: object) -> bool | None:  # type: ignore[misc]
            return _is_passed_over(collection_path)

    def pytest_sessionstart(self, session: Any) -> None:
        # A file that is an argument is collected whatever the hook above says.
        args = session.config.args
        args[:] = [arg for arg in args if not os.path.isfile(arg) or leads_to_selection(arg)]

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        tests = [(from_root(path_of(item)), item.nodeid.partition("::")[2]) for item in items]
        kept = {
            file: chosen(file, [name for at, name in tests if at == file])
            for file in ONLY.keys() & dict(tests)
        }
        items[:] = [item for item, (file, name) in zip(items, tests) if name in kept.get(file, ())]


class Recorder:
    def __init__(self, config: Any) -> None:
        self.journal = Journal("pytest")
        self.config = config
        self.directory = str(getattr(config, "rootpath", None) or config.rootdir)
        self.files: dict[str, str] = {}
        self.planned: list[str] | None = None

    def _test(self, nodeid: str) -> tuple[str, str]:
        file, _, name = nodeid.partition("::")
        if file not in self.files:
            self.files[file] = os.path.normpath(os.path.join(self.directory, file))
        return self.files[file], name

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.journal.error(f"{report.nodeid or 'the tests'} could not be loaded: {_explanation(report)}")
            self.journal.incomplete(f"pytest could not load '{report.nodeid}'")
            self.journal.unloaded(self._test(report.nodeid)[0])
        elif report.skipped:
            self.journal.record(self._test(report.nodeid), "skipped")

    def pytest_collection_finish(self, session: Any) -> None:
        self.planned = [item.nodeid for item in session.items]

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self.planned = list(ids)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["git_lot"] = True

    def pytest_runtest_logreport(self, report: Any) -> None:
        test = self._test(report.nodeid)
        if report.outcome == "rerun":
            self.journal.outcomes.pop(test, None)
        elif report.failed:
            asserted = report.when == "call" and getattr(report, "git_lot_assertion", False)
            self.journal.record(test, "failed" if asserted else "errored", _explanation(report))
        elif hasattr(report, "context"):  # a subtest counts only by failing its test
            return
        elif hasattr(report, "wasxfail"):
            self.journal.record(test, "todo")
        elif report.skipped or (report.passed and report.when == "call"):
            self.journal.record(test, report.outcome)

    def pytest_internalerror(self, excrepr: object) -> None:
        self.journal.incomplete("pytest crashed: " + str(excrepr).strip().rpartition("\n")[2])

    def pytest_keyboard_interrupt(self) -> None:
        self.journal.incomplete("pytest was stopped before the end of its run")

    def _outside_files(self) -> list[str]:
        plugins = [getattr(plugin, "__file__", None) for plugin in self.config.pluginmanager.get_plugins()]
        files = [file for file in plugins if isinstance(file, str) and file.endswith("conftest.py")]
        ini = getattr(self.config, "inipath", None) or getattr(self.config, "inifile", None)
        if ini and _is_above_root(ini):
            with open(ini, "rb") as file:
                # Any pyproject.toml may mark the root directory without holding a setting.
                if not str(ini).endswith("pyproject.toml") or b"tool.pytest" in file.read():
                    files.append(str(ini))
        return [file for file in files if _is_above_root(file)]

    def pytest_unconfigure(self) -> None:
        for file in self._outside_files():
            self.journal.incomplete(
                f"pytest was configured by '{file}', outside the repository; "
                "commit a pytest.ini, even an empty one, to end its search"
            )
        if self.planned is None:
            self.journal.incomplete("pytest ended before it had collected its tests")
        self.journal.close([self._test(nodeid) for nodeid in self.planned or ()])
