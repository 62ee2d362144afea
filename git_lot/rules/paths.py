"""Every judgement on paths: what may change, what is protected, and what a replay puts back."""

import shlex
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from git_lot.rules.contract import Contract
from git_lot.rules.ignore_files import may_hide_more
from git_lot.rules.patterns import matches
from git_lot.rules.problems import Code, Problem
from git_lot.rules.protection import ProtectedPart, ProtectedPaths, Role
from git_lot.rules.trees import EXECUTABLE, FILE, Change, Entry, Tree, text_of


def frozen_problems(contract: Contract, paths: Iterable[str]) -> Iterator[Problem]:
    for path in filter(contract.is_frozen, paths):
        hint = f'put it back, or if the change is intended: git lot revise -m "<why>" {shlex.quote(path)}'
        yield Problem(Code.FROZEN_PATH, f"'{path}' is frozen, and was changed", hint, path=path)


def scope_problems(owner: str, scopes: Sequence[tuple[str, ...]], paths: Iterable[str]) -> Iterator[Problem]:
    """Yield a problem for each path that lies in none of the scopes. An empty scope is the whole tree."""
    if not scopes or not all(scopes):
        return
    hint = f"put it back; {owner} may change: {' '.join(pattern for scope in scopes for pattern in scope)}"
    for path in paths:
        if not any(matches(scope, path) for scope in scopes):
            yield Problem(Code.OUT_OF_SCOPE, f"'{path}' is outside the scope of {owner}", hint, path=path)


class ProtectedChange(Struct, frozen=True):
    """A change of a protected file, and what the replay has in its place."""

    path: str
    original: Entry | bytes | None  # bytes: the candidate's file with the original's protected part
    is_edit: bool = True  # False for a test file or fixture that is new
    only_protected: bool = True  # False if the file's unprotected part changed too
    is_replayable: bool = True  # False if tests inside a source file have no place to be put back in
    mode: str = FILE  # for an original that is given as bytes


def protected_changes(
    protected: ProtectedPaths, changes: Sequence[Change], originals: Tree, candidate: Tree
) -> list[ProtectedChange]:
    found = {}
    for change in changes:
        path, old, new = change
        role, parts = protected.role(path), protected.parts(path)
        if role and protected.is_ignore_file(path) and not may_hide_more(path, originals, candidate):
            continue
        # A link or submodule in a test directory's place takes the tests with it.
        if role is None and any(entry and entry.mode not in (FILE, EXECUTABLE) for entry in (old, new)):
            role = protected.role(f"{path}/")
        if role:
            is_harness = Role.HARNESS in (role, *(part.role for part in parts))
            found[path] = ProtectedChange(path, old, is_edit=old is not None or is_harness)
        elif parts and (changed := _change_of_parts(parts, change, originals, candidate)):
            found[path] = changed
    _allow_moves(protected, found, changes, originals, candidate)
    return list(found.values())


def _allow_moves(
    protected: ProtectedPaths,
    found: dict[str, ProtectedChange],
    changes: Sequence[Change],
    originals: Tree,
    candidate: Tree,
) -> None:
    """Have the replay leave both ends alone where a source file was renamed with its tests unchanged."""
    gone = [
        path for path, _, new in changes if new is None and path in found and not found[path].is_replayable
    ]
    added = [change for change in changes if gone and change.old is None and change.path in found]
    tests_of = {
        change: _protected_parts(protected.parts(change.path), candidate, change.path) for change in added
    }
    for path in gone:
        tests = _protected_parts(protected.parts(path), originals, path)
        if moved := next((change for change in tests_of if tests_of[change] == tests), None):
            del tests_of[moved]
            found[path] = ProtectedChange(path, None, is_edit=False, only_protected=False)
            found[moved.path] = ProtectedChange(moved.path, moved.new, is_edit=False, only_protected=False)


def _protected_parts(parts: list[ProtectedPart], tree: Tree, path: str) -> list[object] | None:
    """Return the file's protected parts, or None if it can't be parsed."""
    try:
        return [part.split(text_of(tree, path))[0] for part in parts]
    except ValueError:
        return None


def _restored(parts: list[ProtectedPart], before: bytes, after: bytes) -> tuple[bytes, bool] | None:
    """Return `after` with the protected parts of `before`, and whether nothing else differs.

    Return None if those parts are the same.
    """
    restored, differs, is_rest_same = after, False, False
    for part in parts:
        (protected, rest), (protected_now, rest_now) = part.split(before), part.split(after)
        if (protected or None) != (protected_now or None):
            differs = True
            is_rest_same |= (rest or None) == (rest_now or None)
            restored = part.restore(before, restored)
    return (restored, is_rest_same) if differs else None


def _change_of_parts(
    parts: list[ProtectedPart], change: Change, originals: Tree, candidate: Tree
) -> ProtectedChange | None:
    path, old, new = change
    is_code = all(part.role is Role.TEST for part in parts)
    try:
        found = _restored(parts, text_of(originals, path), text_of(candidate, path))
    except ValueError:
        if not is_code:
            return ProtectedChange(path, old)
        # Putting the whole file back would replay the old code.
        had_tests = any(_protected_parts(parts, originals, path) or ())
        return ProtectedChange(path, new, only_protected=False, is_replayable=False) if had_tests else None
    if found is None:
        return None
    restored, is_rest_same = found
    if new is None:
        return ProtectedChange(
            path, None if is_code else old, only_protected=is_rest_same, is_replayable=not is_code
        )
    # Even empty, a new file may steer the runner: a nested go.mod hides its tests. And new inline tests
    # may take the ids of a module that is no longer compiled.
    mode = EXECUTABLE if new.mode == EXECUTABLE else FILE
    return ProtectedChange(
        path, restored if old or restored else None, only_protected=is_rest_same, mode=mode
    )
