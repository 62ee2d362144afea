"""Finds the files outside the test folders that only tests read, such as golden files."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from git_lot.judging.policy import Policy
from git_lot.ledger.memos import Memo
from git_lot.repo.history import files_with
from git_lot.rules import expected_values as names
from git_lot.rules.ids import TreeId
from git_lot.rules.patterns import literal
from git_lot.rules.protection import ProtectedPaths, Role
from git_lot.scheduling.trial import Trial

_TEST_CODE = r"(?i)(^|[/_.-])(test(?!imon)|golden)"


class _Namers(NamedTuple):
    """Which of the base's source files name a file."""

    tests: bool
    code: bool


_NAMERS = Memo("files that name a path", list[_Namers])


def with_expected_values(
    policy: Policy,
    gate: str,
    tree: TreeId,
    trials: Sequence[Trial],
    run_base: Callable[[], Trial] | None = None,
    among: Iterable[str] | None = None,
) -> tuple[Policy, list[str]]:
    """Return a policy that also protects the files of `tree` that hold expected values, and the doubtful files.

    Only tests read either kind, but a doubtful file may be what is tested, as a query or a script is.
    They are sought `among` these paths, or else among the work's changes.
    """
    protected, stored = policy.protected[gate], policy.repo.objects.tree(tree)
    if not (protected.declared or any(item.tests for item in protected.protections)):
        return policy, []
    if among is None:
        among = [change.path for change in policy.repo.objects.diff(tree, policy.tree)]
    paths = [path for path in among if stored.entry(path) and not protected.holds(path)]
    paths = [path for path in paths if names.may_hold_expected_values(stored, path)]
    if not paths:
        return policy, []
    subject = [tree, paths, protected.patterns(), protected.loaded.listed()]
    all_namers = policy.ledger.recall_or_find(
        _NAMERS, subject, lambda: _namers(policy, protected, tree, paths)
    )
    fixtures: list[str] = []
    doubtful: list[str] = []
    for path, namers in zip(paths, all_namers, strict=True):
        readers = _readers(protected, path, trials)
        # The work could have its code read the file too, so the base decides.
        if "code" in readers and len(readers) > 1 and not namers.code and run_base:
            readers = _readers(protected, path, [run_base()])
        if _is_for_tests(path, readers, namers):
            is_fixture = re.search(names.EXPECTED, path) and not path.endswith(names.PROGRAMS)
            (fixtures if is_fixture else doubtful).append(path)
    declared = (*protected.declared, *map(literal, fixtures))  # as if the contract's `tests` named them
    return policy.with_protected(gate, replace(protected, declared=declared)), doubtful


def _is_test_code(protected: ProtectedPaths, file: str) -> bool:
    return bool(protected.role(file) or re.search(_TEST_CODE, file))


def _readers(protected: ProtectedPaths, path: str, trials: Sequence[Trial]) -> set[str]:
    """Return which of `test`, `code` and `library` opened the file."""
    runs = [part.run for trial in trials for part in trial.parts]
    files = {file for run in runs for file in run.requests.readers.get(path, ())}
    return {"library" if not file else "test" if _is_test_code(protected, file) else "code" for file in files}


def _is_for_tests(path: str, readers: Collection[str], namers: _Namers) -> bool:
    """Return True if only tests use the file, going by who opened it and who names it."""
    is_source = path.endswith(names.SOURCES)
    has_snapshot_name = bool(re.search(names.SNAPSHOT, path)) and ("test" in readers or not is_source)
    is_named_for_tests = (namers.tests or has_snapshot_name) and not namers.code
    if is_source:  # Tools and tests open source files for many reasons.
        return is_named_for_tests
    if "code" in readers:  # A test may hand its golden file to the project's own loader.
        return is_named_for_tests and bool(re.search(names.EXPECTED, path))
    # A library may be one for snapshots, but also a linter, or a bundler that loads the code's data.
    is_snapshot = "library" in readers and not namers.code and bool(re.search(names.EXPECTED, path))
    return "test" in readers or is_named_for_tests or is_snapshot


def _namers(policy: Policy, protected: ProtectedPaths, tree: TreeId, paths: list[str]) -> list[_Namers]:
    """Return, for each of the paths, whether the tree's tests and its code name it."""
    stored = policy.repo.objects.tree(tree)
    spellings = {path: names.spellings(stored, path) for path in paths}
    words = {word for uses in spellings.values() for word in uses}
    sources = {file: stored.read(file) or b"" for file in files_with(policy.repo, tree, words, names.SOURCES)}
    code = {file: _without_tests(protected, file, text) for file, text in sources.items()}
    tests = [text for file, text in sources.items() if text != code[file]]
    namers = []
    for path, uses in spellings.items():
        # Code that writes `report.txt` does not thereby name `golden/report.txt`.
        folder = PurePosixPath(path).parent.name
        needed = os.fsencode(folder) if re.search(names.EXPECTED, f"{folder}/") else b""
        others = (text for file, text in code.items() if file != path and needed in text)
        namers.append(_Namers(_is_used_in(tests, uses), _is_used_in(others, uses)))
    return namers


def _is_used_in(texts: Iterable[bytes], uses: dict[str, str]) -> bool:
    patterns = [(os.fsencode(word), os.fsencode(use)) for word, use in uses.items()]
    return any(word in text and re.search(use, text) for text in texts for word, use in patterns)


def _without_tests(protected: ProtectedPaths, file: str, text: bytes) -> bytes:
    if _is_test_code(protected, file):
        return b""
    for part in protected.parts(file):
        with suppress(ValueError):
            text = part.restore(b"", text) if part.role is Role.TEST else text
    return text
