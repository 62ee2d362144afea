"""Makes unittest's text runner, and those derived from it, write a journal and note what was loaded."""

import os
import sys
from unittest import TestLoader, TestSuite, TextTestRunner

import git_lot_suites as suites
from git_lot_failures import place, place_in, place_of
from git_lot_journal import BAD, Journal
from git_lot_modules import LOADED
from git_lot_nesting import is_nested
from git_lot_notes import file_of, home_of, tree_file
from git_lot_reach import REACH
from git_lot_suites import identify, is_load_failure, leaves
from git_lot_system import Any, Callable, frames
from git_lot_task import IGNORES_FAILURES, LISTS_ONLY, ONLY, PART, STOPPED, should_stop


def _detail(test: Any, error: Any) -> str:
    try:
        message = str(error[1])
    except Exception:
        message = "(its message can't be shown)"
    if hasattr(test, "_dt_test"):  # The first part only names the doctest.
        example = message.partition("-" * 70 + "\n")[2].partition("-" * 70)[0] or message
        return place_in(example) + example.partition("\n")[2]
    return f"{place_of(*error[1:]) or _place_of_test(test)}{error[0].__name__}: {message}"


def _place_of_test(test: Any) -> str:
    method = suites.method_of(test)
    code = getattr(getattr(method, "__wrapped__", method), "__code__", None)
    return place(code.co_filename, code.co_firstlineno) if code else ""


class Recorder:
    """Writes the journal. Its methods with unittest's names are called before those of the run's result."""

    def __init__(self, journal: Journal, suite: Any) -> None:
        self.journal = journal
        # A suite that runs in its own way may not clean up: Django's parallel one kills its workers.
        self.can_stop = getattr(type(suite), "run", None) is TestSuite.run
        tests = [(test.id(), test) for test in leaves(suite) if not is_load_failure(test)]
        self.planned = {name: identify(test) for name, test in tests}
        self.units = {name: suites.unit_of(test) for name, test in tests}
        journal.plan([self.planned[name] for name, _ in tests])
        journal.seconds.update(dict.fromkeys(self.units.values(), 0))
        self.last_stop = journal.clock()
        names = list(self.planned)
        self.following = dict(zip(["", *names], names))
        self._prepare_test_after("")

    def _prepare_test_after(self, name: str) -> None:
        """Attribute the set-up of the next test's class and module to its whole file."""
        if name in self.following:
            REACH.switch_to(tree_file(self.units[self.following[name]].partition("::")[0]))

    def listen(self, result: Any) -> Any:
        self.result = result
        LOADED.add_class(type(result))
        for event in [name for name in vars(Recorder) if name.startswith(("add", "start", "stop"))]:
            setattr(result, event, self._both(getattr(self, event), getattr(result, event)))
        return result

    @staticmethod
    def _both(ours: "Callable[..., None]", theirs: "Callable[..., object]") -> "Callable[..., object]":
        def handle(*args: object, **options: object) -> object:
            ours(*args, *options.values())
            return theirs(*args, **options)

        return handle

    def _record(self, test: Any, outcome: str, detail: str = "") -> None:
        self.journal.record(self.planned.get(test.id()) or identify(test), outcome, detail)

    def startTest(self, test: Any) -> None:
        if test.id() in self.planned:
            file, name = self.planned[test.id()]
            REACH.enter(self.units[test.id()].partition("::")[0], name if file else "")

    def stopTest(self, test: Any) -> None:
        name, now = test.id(), self.journal.clock()
        if name in self.planned:
            # From the end of the test before, so that the set-up of a class or module counts too.
            self.journal.spend(self.units[name], now - self.last_stop)
            self.journal.finish(self.planned[name])
            self._prepare_test_after(name)
            has_failed = self.journal.final.get(self.planned[name]) in BAD
            if self.can_stop and name in self.following and should_stop(has_failed):
                self.journal.incomplete(STOPPED)
                self.result.stop()
        self.last_stop = now

    def addSuccess(self, test: Any) -> None:
        self._record(test, "passed")

    def addFailure(self, test: Any, error: Any) -> None:
        frame, in_fixture = error[2], False
        while frame is not None:
            in_fixture = in_fixture or frame.tb_frame.f_code.co_name in ("setUp", "tearDown", "asyncSetUp")
            frame = frame.tb_next
        self._record(test, "errored" if in_fixture else "failed", _detail(test, error))

    def addError(self, test: Any, error: Any) -> None:
        if is_load_failure(test):
            module, text = test._testMethodName, str(error[1])
            reason = text.strip().rpartition("\n")[2]
            self.journal.could_not_load(module, suites.files_of(module), place_in(text), reason)
        elif type(test).__name__ == "_ErrorHolder":
            self.journal.error(f"{_detail(test, error)}\nin {test.id()}")
        else:
            self._record(test, "errored", _detail(test, error))

    def addSubTest(self, test: Any, subtest: Any, error: Any) -> None:
        if error is not None:
            (self.addFailure if issubclass(error[0], test.failureException) else self.addError)(test, error)

    def addSkip(self, test: Any, reason: str) -> None:
        if type(test).__name__ == "_ErrorHolder":  # such as "setUpClass (module.Class)"
            owner = test.id().partition("(")[2].rstrip(")") + "."
            for name, planned in self.planned.items():
                if name.startswith(owner):
                    self.journal.record(planned, "skipped")
        else:
            # A test with a skipped subtest gets no other event.
            self._record(getattr(test, "test_case", test), "skipped")

    def addExpectedFailure(self, test: Any, error: Any) -> None:
        self._record(test, "todo")

    def addUnexpectedSuccess(self, test: Any) -> None:
        self._record(test, "errored", f"{_place_of_test(test)}passed, but is expected to fail")


def _note_run(suite: Any) -> None:
    """Note the classes and doctests of a suite, and the runners that are calling, such as Django's."""
    LOADED.begin()
    for frame in frames():
        if "self" in frame.f_locals:
            LOADED.add_class(type(frame.f_locals["self"]))
    if hasattr(suite, "__iter__"):
        LOADED.add_class(type(suite))
    tests = list(leaves(suite))
    for cls in {type(test) for test in tests}:
        LOADED.add_test_class(cls)
    for test in tests:
        LOADED.add("doctests", suites.doctest_file(test))


def _spare_django_its_databases() -> None:
    """Keep Django from making its databases, which is slow and of no use to a listing."""
    create = TestSuite.__init__

    # Django makes a suite before its databases, whatever tests it is asked for.
    def create_suite(self: Any, *args: Any, **options: Any) -> None:
        runner: Any = sys.modules.get("django.test.runner")
        if hasattr(runner, "DiscoverRunner"):
            runner._setup_databases = runner.DiscoverRunner.run_checks = lambda *args, **options: []
        create(self, *args, **options)

    TestSuite.__init__ = create_suite  # type: ignore[method-assign]


def _forget_failed_tests(result: Any) -> None:
    """Take the failed tests out of the result, but not the errors outside tests."""
    result.failures, result.unexpectedSuccesses = [], []
    result.errors = [
        error for error in result.errors if type(error[0]).__name__ in ("_ErrorHolder", "_FailedTest")
    ]


def _watch_loading() -> None:
    load, matches = TestLoader.loadTestsFromModule, TestLoader._match_path

    def watched_load(self: Any, module: Any, *args: Any, **options: Any) -> TestSuite:
        suite = load(self, module, *args, **options)
        if not is_nested():
            LOADED.add_class(type(self))
            hook = getattr(module, "load_tests", None)
            LOADED.add("support", home_of(hook), getattr(hook, "__name__", ""))
            tests = list(leaves(suite))
            if tests or hook:
                LOADED.add("collected", file_of(module))
            for test in tests:
                suites.loaded_by.setdefault(id(test), set()).add(file_of(module))
        return suite

    def watched_match(self: Any, path: str, full_path: str, pattern: str) -> bool:
        is_match = matches(self, path, full_path, pattern)
        if is_nested() or not is_match:
            return is_match
        if pattern not in ("*", "*.py"):
            LOADED.add("named", full_path)
        # A selected file that discovery does not find itself may be loaded by any of the others.
        if ONLY and all(matches(self, os.path.basename(file), file, pattern) for file in ONLY):
            return suites.may_give_selected_tests(full_path)
        return True

    TestLoader.loadTestsFromModule = watched_load  # type: ignore[method-assign]
    TestLoader._match_path = watched_match  # type: ignore[method-assign]


def _record_runs() -> None:
    run = TextTestRunner.run

    def recorded_run(self: Any, test: Any) -> Any:
        if is_nested():
            return run(self, test)
        LOADED.add_class(type(self))
        _note_run(test)
        journal, has_tests = Journal("unittest"), any(True for _ in leaves(test))
        if ONLY:
            suites.select(test)
        if PART:
            suites.keep_this_part(test, journal)
        if LISTS_ONLY:
            test = suites.list_tests(test, journal)
        recorder, make_result = Recorder(journal, test), self._makeResult
        self._makeResult = lambda: recorder.listen(make_result())
        self.failfast = False  # only we may stop a run early, since the judge may need every test
        try:
            result = run(self, test)
        finally:
            del self._makeResult
            journal.close()
            LOADED.end()
            REACH.write()
        if ONLY or IGNORES_FAILURES:
            _forget_failed_tests(result)
        if ONLY:  # so that the gate's script goes on to its next call
            result.errors = []
        if ONLY or (has_tests and (PART or LISTS_ONLY)):
            result.testsRun = result.testsRun or 1  # From Python 3.12, to run no test is to fail.
        return result

    TextTestRunner.run = recorded_run  # type: ignore[method-assign]


def install() -> None:
    _watch_loading()
    _record_runs()
    if LISTS_ONLY:
        _spare_django_its_databases()
