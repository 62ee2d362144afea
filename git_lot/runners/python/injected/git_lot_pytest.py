"""The pytest plugin: it writes a journal, notes what was loaded and does the run's task. PYTEST_DONT_REWRITE"""

import os

import git_lot_reach
import git_lot_task as task
import pytest
from git_lot_failures import place, place_of
from git_lot_journal import Journal
from git_lot_nesting import is_nested
from git_lot_notes import ROOTS, file_of
from git_lot_observer import Observer, config_file_of
from git_lot_system import Any, Generator, Iterator
from git_lot_task import IGNORES_FAILURES, LISTS_ONLY, ONLY, PART, STOPPED

# The phase in xdist's report of a test whose worker died.
CRASHED = "???"

if not is_nested() or "PYTEST_XDIST_WORKER" in os.environ:
    git_lot_reach.install()

if ONLY or LISTS_ONLY or PART or IGNORES_FAILURES:
    import git_lot_narrowing as narrowing

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(early_config: Any) -> "Iterator[None]":
        if not is_nested():
            narrowing.spare_needless_work(early_config)
        yield


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: Any) -> "Generator[None, Any, None]":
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
    register = config.pluginmanager.register
    register(Observer(config), "git-lot-observer")
    register(Stopper(), "git-lot-stopper")
    if ONLY:
        register(narrowing.Selector(), "git-lot-selector")
    if is_our_worker:
        return
    config.option.maxfail = 0  # only we may stop a run early, since the judge may need every test
    config.option.continue_on_collection_errors = True
    recorder = Recorder(config)
    register(recorder, "git-lot-recorder")
    if LISTS_ONLY:
        register(narrowing.Lister(config, recorder), "git-lot-lister")
    if PART:
        register(narrowing.Splitter(config, recorder), "git-lot-splitter")
    if IGNORES_FAILURES:
        register(narrowing.FailureIgnorer(), "git-lot-failure-ignorer")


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
def pytest_runtest_makereport(call: Any) -> "Generator[None, Any, None]":
    report = (yield).get_result()
    if call.excinfo is not None:
        error = call.excinfo.value
        # pytest-timeout ends a test with `pytest.fail`.
        refuted = isinstance(error, pytest.fail.Exception) and not str(error).startswith("Timeout")
        mismatch = type(error).__name__ in ("DocTestFailure", "MultipleDoctestFailures")
        report.git_lot_assertion = isinstance(error, AssertionError) or refuted or mismatch
    if report.failed:
        report.git_lot_place = _place(call, report)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report() -> "Generator[None, Any, None]":
    report = (yield).get_result()
    if report.failed:
        report.git_lot_place = _place(getattr(report, "call", None), report)


def _place(call: Any, report: Any) -> str:
    error = call.excinfo.value if call and call.excinfo else None
    if hasattr(report.longrepr, "reprlocation_lines"):  # a doctest
        raised = getattr(getattr(error, "failures", [error])[0], "exc_info", None)
        example = report.longrepr.reprlocation_lines[0][0]
        return (raised and place_of(*raised[1:])) or place(example.path, example.lineno)
    return "" if error is None else place_of(error, call.excinfo.tb)


def _explanation(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is not None:
        causes = [cause for _, cause, _ in getattr(report.longrepr, "chain", [])[-2::-1] if cause]
        return "\ncaused by ".join([str(crash.message), *map(str, causes)])
    lines = str(report.longrepr).splitlines()
    for number, line in enumerate(lines):
        if line.startswith(("Expected", "Differences (", "UNEXPECTED EXCEPTION")):  # a doctest
            return "\n".join(lines[number:]).partition("\nTraceback")[0].partition("\n\n")[0]
    return "\n".join([line[1:].strip() for line in lines if line.startswith("E ")] or lines[-12:])


def _is_above_root(path: str) -> bool:
    directory = os.path.dirname(os.path.realpath(path))
    return ROOTS[-1].rstrip("/").startswith(os.path.join(directory, ""))


class Stopper:
    """Stops the session as `-x` does, in the process that runs the tests."""

    def __init__(self) -> None:
        self.next_test: Any = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, nextitem: Any) -> "Iterator[None]":
        self.next_test = nextitem
        yield

    def pytest_runtest_logreport(self, report: Any) -> None:
        if self.next_test is not None and task.should_stop(report.failed):
            self.next_test.session.shouldfail = STOPPED


class Recorder:
    """Writes the journal. Under xdist, it runs in the first process alone."""

    def __init__(self, config: Any) -> None:
        self.journal = Journal("pytest")
        self.config = config
        self.directory = str(getattr(config, "rootpath", None) or config.rootdir)
        self.files: dict[str, str] = {}
        self.has_collected = False

    def test(self, nodeid: str) -> "tuple[str, str]":
        file, _, name = nodeid.partition("::")
        if file not in self.files:
            self.files[file] = os.path.normpath(os.path.join(self.directory, file))
        return self.files[file], name

    def pytest_collectreport(self, report: Any) -> None:
        test = self.test(report.nodeid)
        if report.failed:
            found = getattr(report, "git_lot_place", "")
            self.journal.could_not_load(report.nodeid, [test[0]], found, _explanation(report))
        elif report.skipped and task.falls_to_this_part(test[0]):
            self.journal.record(test, "skipped")
            self.journal.spend(test[0], 0)
        elif report.skipped:
            self.journal.leave_out([test[0]])

    def pytest_collection_finish(self, session: Any) -> None:
        self.pytest_xdist_node_collection_finished([item.nodeid for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: "list[str]") -> None:
        if not self.has_collected or getattr(self.config.option, "dist", "") == "each":
            self.journal.plan([self.test(nodeid) for nodeid in ids])
        self.has_collected = True

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["git_lot"] = True

    def _record_failure(self, test: "tuple[str, str]", report: Any) -> None:
        if test in self.journal.outcomes and "failed subtest" in _explanation(report):
            return  # The subtest has said more.
        file, line, _ = report.location
        found = getattr(report, "git_lot_place", "")
        if not found and line is not None:
            found = place(f"{self.directory}/{file}", line + 1)
        asserted = report.when == "call" and getattr(report, "git_lot_assertion", False)
        self.journal.record(test, "failed" if asserted else "errored", found + _explanation(report))
        if report.when == CRASHED:
            self.journal.finish(test)

    def pytest_runtest_logreport(self, report: Any) -> None:
        test, is_subtest = self.test(report.nodeid), hasattr(report, "context")
        self.journal.spend(task.unit_in(*test), 0 if is_subtest else report.duration)
        if report.outcome == "rerun":
            self.journal.outcomes.pop(test, None)
        elif report.failed:
            self._record_failure(test, report)
        elif is_subtest:  # it counts only by failing its test
            return
        elif hasattr(report, "wasxfail"):
            self.journal.record(test, "todo")
        elif report.skipped or (report.passed and report.when == "call"):
            self.journal.record(test, report.outcome)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.journal.finish(self.test(nodeid))

    def pytest_sessionfinish(self, session: Any) -> None:
        if session.shouldfail == STOPPED:
            self.journal.incomplete(STOPPED)

    def pytest_internalerror(self, excrepr: Any) -> None:
        self.journal.incomplete("pytest crashed: " + str(excrepr).strip().rpartition("\n")[2])

    def pytest_keyboard_interrupt(self) -> None:
        self.journal.incomplete("pytest was stopped before the end of its run")

    def _outside_files(self) -> "list[str]":
        plugins = map(file_of, self.config.pluginmanager.get_plugins())
        files = [file for file in plugins if file.endswith("conftest.py")]
        ini = config_file_of(self.config)
        if ini and _is_above_root(ini):
            with open(ini, "rb") as file:
                # Any pyproject.toml may mark the root directory without holding a setting.
                if not ini.endswith("pyproject.toml") or b"tool.pytest" in file.read():
                    files.append(ini)
        return [file for file in files if _is_above_root(file)]

    def pytest_unconfigure(self) -> None:
        for file in self._outside_files():
            self.journal.incomplete(
                f"pytest was configured by '{file}', outside the repository; "
                "commit a pytest.ini, even an empty one, to end its search"
            )
        if not self.has_collected:
            self.journal.incomplete("pytest ended before it had collected its tests")
        self.journal.close()
