"""Makes unittest's text runner, and those derived from it, write a journal and note what was loaded."""

from __future__ import annotations

import glob
import os
import sys
from typing import Any, Iterator

from git_lot_journal import Journal, is_nested  # type: ignore[import-not-found]
from git_lot_modules import NOTES, file_of, home_of  # type: ignore[import-not-found]
from git_lot_selection import ONLY, chosen, from_root  # type: ignore[import-not-found]

# The files whose loading gave each test, by the test's identity: `load_tests` may give those of any other.
_loaded_by: dict[int, set[str]] = {}


def _leaves(suite: Any) -> Iterator[Any]:
    if hasattr(suite, "__iter__"):
        for test in suite:
            yield from _leaves(test)
    else:
        yield suite


def _is_load_failure(test: Any) -> bool:
    return type(test).__name__ == "_FailedTest"


def _files_of(module: str) -> list[str]:
    """The test files that are lost when this module or package can't be imported."""
    for directory in sys.path:
        stem = os.path.abspath(os.path.join(directory, *module.split(".")))
        if os.path.isfile(stem + ".py"):
            return [stem + ".py"]
        if os.path.isdir(stem):
            return glob.glob(os.path.join(glob.escape(stem), "**", "test*.py"), recursive=True)
    return []


def _identify(test: Any) -> tuple[str, str]:
    module = type(test).__module__
    if module.partition(".")[0] in ("unittest", "doctest"):
        return "", test.id()
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    name = test.id()
    return file, name[len(module) + 1 :] if file and name.startswith(module + ".") else name


class Recorder:
    def __init__(self, suite: Any) -> None:
        self.journal = Journal("unittest")
        self.planned = {test.id(): _identify(test) for test in _leaves(suite) if not _is_load_failure(test)}

    def listen(self, result: Any) -> Any:
        NOTES.add_class(type(result))
        for event in [name for name in vars(Recorder) if name.startswith("add")]:
            setattr(result, event, self._both(getattr(self, event), getattr(result, event)))
        return result

    @staticmethod
    def _both(ours: Any, theirs: Any) -> Any:
        def handle(*args: Any, **options: Any) -> Any:
            ours(*args, *options.values())
            return theirs(*args, **options)

        return handle

    def _record(self, test: Any, outcome: str, detail: str = "") -> None:
        self.journal.record(self.planned.get(test.id()) or _identify(test), outcome, detail)

    def addSuccess(self, test: Any) -> None:
        self._record(test, "passed")

    def addFailure(self, test: Any, error: Any) -> None:
        frame, in_fixture = error[2], False
        while frame is not None:
            in_fixture = in_fixture or frame.tb_frame.f_code.co_name in ("setUp", "tearDown", "asyncSetUp")
            frame = frame.tb_next
        self._record(test, "errored" if in_fixture else "failed", f"{error[0].__name__}: {error[1]}")

    def addError(self, test: Any, error: Any) -> None:
        if _is_load_failure(test):
            reason = str(error[1]).strip().rpartition("\n")[2]
            self.journal.error(f"{test._testMethodName} could not be loaded: {reason}")
            self.journal.incomplete(f"unittest could not load '{test._testMethodName}'")
            for file in _files_of(test._testMethodName):
                self.journal.unloaded(file)
        elif type(test).__name__ == "_ErrorHolder":
            self.journal.error(f"{test.id()}: {error[0].__name__}: {error[1]}")
        else:
            self._record(test, "errored", f"{error[0].__name__}: {error[1]}")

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
        self._record(test, "errored", "passed, but is expected to fail")


def _doctest_file(test: Any) -> str:
    return str(getattr(getattr(test, "_dt_test", None), "filename", None) or "")


def _note_tests(suite: Any) -> None:
    if hasattr(suite, "__iter__"):
        NOTES.add_class(type(suite))
    tests = list(_leaves(suite))
    for cls in {type(test) for test in tests}:
        NOTES.add_test_class(cls)
    for test in tests:
        NOTES.add("doctests", _doctest_file(test))


def _note_callers() -> None:
    """Note the runners that are calling, such as the one that Django's settings name."""
    frame = sys._getframe().f_back
    while frame is not None:
        if "self" in frame.f_locals:
            NOTES.add_class(type(frame.f_locals["self"]))
        frame = frame.f_back


def _prune(suite: Any, kept: set[int]) -> None:
    """Take tests out in place, since a suite's class may have a part in running it."""
    if hasattr(suite, "_tests"):
        suite._tests = [test for test in suite._tests if hasattr(test, "__iter__") or id(test) in kept]
    for test in suite:
        if hasattr(test, "__iter__"):
            _prune(test, kept)


def _select(suite: Any) -> None:
    by_file: dict[str, list[Any]] = {}
    kept: set[int] = set()
    for test in _leaves(suite):
        files = {home_of(type(test)), _doctest_file(test), *_loaded_by.get(id(test), ())}
        # What stands for a module that failed to load, or was skipped, has the module's name.
        if type(test).__module__ == "unittest.loader":
            files.update(_files_of(test._testMethodName))
        for file in ONLY.keys() & map(from_root, filter(None, files)):
            by_file.setdefault(file, []).append(test)
    for file, tests in by_file.items():
        names = chosen(file, [_identify(test)[1] for test in tests])
        kept.update(id(test) for test in tests if _identify(test)[1] in names)
    if hasattr(suite, "__iter__"):
        _prune(suite, kept)


def _may_give_selected_tests(path: str) -> bool:
    with open(path, "rb") as file:
        return from_root(path) in ONLY or b"load_tests" in file.read()


def _watch_loading() -> None:
    from unittest import TestLoader

    load, matches = TestLoader.loadTestsFromModule, TestLoader._match_path

    def watched_load(self: Any, module: Any, *args: Any, **options: Any) -> Any:
        suite = load(self, module, *args, **options)
        if not is_nested():
            NOTES.add_class(type(self))
            hook = getattr(module, "load_tests", None)
            NOTES.add("support", home_of(hook), getattr(hook, "__name__", ""))
            tests = list(_leaves(suite))
            if tests or hook:
                NOTES.add("collected", file_of(module))
            for test in tests:
                _loaded_by.setdefault(id(test), set()).add(file_of(module))
        return suite

    def watched_match(self: Any, path: str, full_path: str, pattern: str) -> bool:
        is_match = matches(self, path, full_path, pattern)
        if is_nested() or not is_match:
            return is_match
        if pattern not in ("*", "*.py"):
            NOTES.add("named", full_path)
        # A selected file that discovery does not find itself may be loaded by any of the others.
        if ONLY and all(matches(self, os.path.basename(file), file, pattern) for file in ONLY):
            return _may_give_selected_tests(full_path)
        return True

    TestLoader.loadTestsFromModule = watched_load  # type: ignore[method-assign]
    TestLoader._match_path = watched_match  # type: ignore[method-assign]


def _record_runs() -> None:
    from unittest import TextTestRunner

    run = TextTestRunner.run

    def recorded_run(self: Any, test: Any) -> Any:
        if is_nested():
            return run(self, test)
        NOTES.begin()
        _note_callers()
        _note_tests(test)
        if ONLY:
            _select(test)
        recorder, make_result = Recorder(test), self._makeResult
        self._makeResult = lambda: recorder.listen(make_result())
        self.failfast = False  # a run that stops early says nothing of the other tests
        try:
            result = run(self, test)
        finally:
            del self._makeResult
            recorder.journal.close(list(recorder.planned.values()))
            NOTES.end([])
        if ONLY:  # so that the gate's script goes on to its next call
            result.failures, result.errors, result.unexpectedSuccesses = [], [], []
            result.testsRun = result.testsRun or 1
        return result

    TextTestRunner.run = recorded_run  # type: ignore[method-assign]


if not is_nested():
    _watch_loading()
    _record_runs()
