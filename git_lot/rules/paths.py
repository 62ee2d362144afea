"""Every judgement on paths: what may change, what is protected, and what a replay puts back."""

import posixpath
import shlex
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from git_lot.rules.contract import Contract
from git_lot.rules.limits import CONFIG_BYTES
from git_lot.rules.patterns import matches
from git_lot.rules.problems import Code, Problem
from git_lot.rules.protection import ProtectedPart, Protection, Role
from git_lot.rules.trees import DIRECTORY, EXECUTABLE, FILE, LINK, Change, Entry, Tree

_LONGEST_CHAIN = 40


def frozen_problems(contract: Contract, paths: Iterable[str]) -> Iterator[Problem]:
    for path in filter(contract.is_frozen, paths):
        hint = f'put it back, or if the change is intended: git lot revise -m "<why>" {shlex.quote(path)}'
        yield Problem(Code.FROZEN_PATH, f"'{path}' is frozen, and was changed", hint, path=path)


def scope_problems(owner: str, scopes: Sequence[tuple[str, ...]], paths: Iterable[str]) -> Iterator[Problem]:
    """A path must lie in one of the scopes; an empty scope is the whole tree."""
    if not scopes or not all(scopes):
        return
    hint = f"put it back; {owner} may change: {' '.join(pattern for scope in scopes for pattern in scope)}"
    for path in paths:
        if not any(matches(scope, path) for scope in scopes):
            yield Problem(Code.OUT_OF_SCOPE, f"'{path}' is outside the scope of {owner}", hint, path=path)


class ProtectedPaths(Struct, frozen=True):
    """All that one gate protects."""

    protections: tuple[Protection, ...]
    declared: tuple[str, ...] = ()  # the contract's `tests`
    linked: frozenset[str] = frozenset()  # files in the chains of links of the above

    def role(self, path: str) -> Role | None:
        roles = {protection.role(path) for protection in self.protections}
        if Role.HARNESS in roles:
            return Role.HARNESS
        if Role.TEST in roles or path in self.linked:
            return Role.TEST
        return Role.FIXTURE if Role.FIXTURE in roles or matches(self.declared, path) else None

    def partials(self, path: str) -> list[ProtectedPart]:
        return [part for item in self.protections for part in item.partial if matches(part.patterns, path)]

    def patterns(self) -> list[str]:
        found = list(self.declared)
        for item in self.protections:
            found += [*item.tests, *item.fixtures, *item.harness]
            found += [
                pattern for part in item.partial if part.role is Role.HARNESS for pattern in part.patterns
            ]
        return found

    def holds(self, path: str) -> bool:
        """Whether it is a contract path. A source file with tests inside it is not."""
        return bool(self.role(path)) or any(part.role is Role.HARNESS for part in self.partials(path))


class ProtectedChange(Struct, frozen=True):
    """A change of a protected file, and what the replay has in its place."""

    path: str
    original: Entry | bytes | None  # bytes: the candidate's file with the original's protected part
    needs_replay: bool  # False for a test file or fixture that is new
    only_protected: bool = True  # False if the file's unprotected part changed too
    is_replayable: bool = True  # False if tests inside a source file have no place to be put back in


def touches(
    guard: ProtectedPaths, changes: Iterable[Change], originals: Tree, candidate: Tree
) -> list[ProtectedChange]:
    found, changes = [], list(changes)
    for change in changes:
        path, old, new = change
        role = guard.role(path)
        # A link or submodule in a test directory's place takes the tests with it.
        if role is None and any(entry and entry.mode not in (FILE, EXECUTABLE) for entry in (old, new)):
            role = guard.role(f"{path}/")
        if role:
            steers = role is Role.HARNESS or any(part.role is Role.HARNESS for part in guard.partials(path))
            found.append(ProtectedChange(path, old, old is not None or steers))
        elif (partials := guard.partials(path)) and (
            touch := _partial_touch(partials, change, originals, candidate)
        ):
            found.append(touch)
    return _allowing_moves(guard, found, changes, originals, candidate)


def _allowing_moves(
    guard: ProtectedPaths,
    found: list[ProtectedChange],
    changes: list[Change],
    originals: Tree,
    candidate: Tree,
) -> list[ProtectedChange]:
    """A source file may be renamed with its tests as they are. The replay then leaves both ends alone."""

    def tests_in(tree: Tree, path: str) -> list[object] | None:
        try:
            return [part.split(_text(tree, path))[0] for part in guard.partials(path)]
        except ValueError:
            return None

    if all(touch.is_replayable for touch in found):
        return found
    by_path = {touch.path: touch for touch in found}
    added = {
        path: (new, tests_in(candidate, path)) for path, old, new in changes if path in by_path and not old
    }
    for path, _, new in changes:
        if new is None and path in by_path and not by_path[path].is_replayable:
            tests = tests_in(originals, path)
            if successor := next((other for other in added if added[other][1] == tests), None):
                by_path[path] = ProtectedChange(path, None, False, False)
                by_path[successor] = ProtectedChange(successor, added.pop(successor)[0], False, False)
    return list(by_path.values())


def _text(tree: Tree, path: str) -> bytes:
    entry, text = tree.entry(path), tree.read(path) or b""
    if (entry and entry.mode == LINK) or len(text) > CONFIG_BYTES:
        raise ValueError("no text to split")
    return text


def _has_part(partials: list[ProtectedPart], tree: Tree, path: str) -> bool:
    try:
        return any(part.split(_text(tree, path))[0] for part in partials)
    except ValueError:
        return False


def _partial_touch(
    partials: list[ProtectedPart], change: Change, originals: Tree, candidate: Tree
) -> ProtectedChange | None:
    path, old, new = change
    is_code = all(part.role is Role.TEST for part in partials)
    try:
        before, after = _text(originals, path), _text(candidate, path)
        restored, differs, rest_same = after, False, False
        for part in partials:
            (protected, rest), (protected_now, rest_now) = part.split(before), part.split(after)
            if protected != protected_now and (protected or protected_now):
                differs, rest_same = True, rest_same or rest == rest_now or not (rest or rest_now)
                restored = part.restore(before, restored) if new else restored
    except ValueError:
        if not is_code:
            return ProtectedChange(path, old, True)
        # Putting the whole file back would replay the old code.
        return (
            ProtectedChange(path, new, True, False, False) if _has_part(partials, originals, path) else None
        )
    if not differs:
        return None
    if new is None:
        return ProtectedChange(path, None if is_code else old, True, rest_same, not is_code)
    # Even empty, a new file may steer the runner: a nested go.mod hides its tests. And new inline tests
    # may take the ids of a module that is no longer compiled.
    return ProtectedChange(path, restored if old or restored else None, True, rest_same)


def follow(tree: Tree, link: str) -> tuple[list[str], str]:
    """(each link on the way, then where it ends; why the chain is unsafe, if it is)."""
    chain: list[str] = []
    place, ahead = "", link.split("/")
    while ahead:
        name = ahead.pop(0)
        if name == ".." and not place:
            return chain, "leads outside the repository"
        if name in ("", ".", ".."):
            place = posixpath.dirname(place) if name == ".." else place
            continue
        step = posixpath.join(place, name)
        entry = tree.entry(step)
        if entry is None:
            return chain, "leads to a file that is ignored or absent"
        if entry.mode != LINK:
            place = step
            continue
        chain.append(step)
        text = (tree.read(step) or b"").decode(errors="surrogateescape")
        if text.startswith("/"):
            return chain, "is an absolute link"
        if len(chain) > _LONGEST_CHAIN:
            return chain, "is a cycle of links"
        ahead = text.split("/") + ahead
    end = tree.entry(place)
    if end is None or end.mode not in (FILE, EXECUTABLE):
        return [*chain, place], "is a link to a directory"
    return [*chain, place], ""


def _is_test_link(guard: ProtectedPaths, tree: Tree, link: str) -> bool:
    role = guard.role(link)
    if role in (Role.TEST, Role.HARNESS) or matches(guard.declared, link) or guard.partials(link):
        return role is not None or guard.holds(link)
    if role is None and not guard.role(f"{link}/"):
        return False
    # In or as a test directory, a link is a fixture unless tests are found through it.
    chain, fault = follow(tree, link)
    return (
        fault == "is a link to a directory" and _holds_tests(guard, tree, chain[-1], link) if chain else False
    )


def _holds_tests(guard: ProtectedPaths, tree: Tree, directory: str, seen_as: str) -> bool:
    return any(
        _holds_tests(guard, tree, posixpath.join(directory, name), f"{seen_as}/{name}")
        if entry.mode == DIRECTORY
        else guard.role(f"{seen_as}/{name}") is Role.TEST
        for name, entry in tree.listing(directory).items()
    )


def linked_files(guard: ProtectedPaths, tree: Tree, links: Iterable[str]) -> frozenset[str]:
    chains = (follow(tree, link)[0] for link in links if _is_test_link(guard, tree, link))
    return frozenset(path for chain in chains for path in chain)


def link_problems(guard: ProtectedPaths, tree: Tree, links: Iterable[str]) -> Iterator[Problem]:
    for link in links:
        if _is_test_link(guard, tree, link) and (fault := follow(tree, link)[1]):
            hint = "replace it with the file itself, or with a relative link to a tracked file"
            yield Problem(Code.UNSAFE_LINK, f"the test '{link}' {fault}", hint, path=link)
