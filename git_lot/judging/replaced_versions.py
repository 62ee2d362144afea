"""Finds the versions of tests, scripts and linters' config that recent lots replaced, from git alone."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import partial
from hashlib import sha256

from msgspec import Struct
from msgspec.structs import replace

from git_lot import __version__
from git_lot.judging.policy import Policy
from git_lot.judging.recent_lots import recent_lots
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.memos import Memo
from git_lot.rules.commits import Commit
from git_lot.rules.digests import digest
from git_lot.rules.expected_values import EXPECTED, LOOKED_AT, SOURCES
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.paths import protected_changes
from git_lot.rules.protection import ProtectedPaths, Role
from git_lot.rules.reports import Selection
from git_lot.rules.test_edits import changed_definitions, changed_helpers, patches, replaced_tests
from git_lot.rules.trees import Change, Tree
from git_lot.runners.protecting import is_test_directory


class Replaced(Struct, frozen=True):
    """A file of which a step replaced a version that still binds."""

    path: str
    # Those that can tell this version from its successor; none for the whole gate.
    tests: tuple[Selection, ...] = ()


class Step(Struct, frozen=True):
    """What one commit did to the files that a gate protects."""

    commit: CommitId | None  # None for what is not committed yet
    before: TreeId
    after: TreeId
    paths: tuple[str, ...]
    replaced: tuple[Replaced, ...]
    is_revised: bool = False  # it is a landed lot with a revision


_STEPS = Memo("landed steps", list[Step])
_ONLY_LAYOUT = Memo("differs only in layout", bool)


class TestEdit(Struct, frozen=True):
    """What `test_edits` says of two versions of a file. Each lot's edits are compared once, not on every base."""

    tests: tuple[str, ...] | None
    helpers: set[str]
    definitions: set[str]
    has_nameless: bool

    def words(self, path: str) -> set[str]:
        """Return the words by which another file would name what changed."""
        stem = posixpath.basename(path).lstrip(".").partition(".")[0]
        return self.definitions | {stem} if self.has_nameless else self.definitions


_EDIT = Memo("edit of tests", TestEdit)


class StepFinder:
    """Finds the steps of tests and their helpers; or, with no `test_files`, of scripts and tools' config."""

    def __init__(self, policy: Policy, protected: ProtectedPaths, test_files: Sequence[str] | None) -> None:
        self._objects, self._ledger = policy.repo.objects, policy.ledger
        self._policy, self._protected, self._test_files = policy, protected, test_files

    def landed(self) -> list[Step]:
        """Return the steps of the remembered lots up to the base, oldest first."""
        policy, protected, test_files = self._policy, self._protected, self._test_files
        base, count = policy.base, policy.contract.remember
        if base is None:
            return []
        subject = [
            base,
            count,
            protected.patterns(),
            protected.loaded.listed(),
            test_files,
            policy.receipts.notes,
        ]
        return policy.ledger.recall_or_find(_STEPS, subject, lambda: self._landed(base))

    def _landed(self, base: CommitId) -> list[Step]:
        lots = recent_lots(self._policy, base, self._protected.holds)
        self._objects.load_diffs((lot.before, lot.commit.tree) for lot in lots)
        steps = [
            replace(self._step(lot.commit, lot.before, lot.commit.tree), is_revised=lot.is_revised)
            for lot in lots
        ]
        return [step for step in steps if step.paths or step.is_revised]

    def unlanded(self, is_workspace: bool) -> list[Step]:
        """Return the steps of the commits that the change was taken from, and of what is not committed yet."""
        policy = self._policy
        commits = [commit for commit in policy.candidate.commits if len(commit.parents) < 2]
        trees: list[tuple[Commit | None, TreeId, TreeId]]
        trees = [(commit, self._objects.tree_of(commit.parent), commit.tree) for commit in commits]
        if is_workspace and commits:
            trees.append((None, policy.candidate.commits[-1].tree, policy.tree))
        steps: list[Step] = []
        written: set[str] = set()
        for commit, before, after in trees if len(trees) > 1 else ():
            # A file's first replacement is of the base's version, which the ordinary replay runs.
            steps.append(self._step(commit, before, after, written))
            written.update(steps[-1].paths)
        return steps

    def _step(
        self, commit: Commit | None, before: TreeId, after: TreeId, among: set[str] | None = None
    ) -> Step:
        """Return the step between two trees. If `among` is given, only those files count as replaced."""
        changes = {change.path: change for change in self._objects.diff(before, after)}
        trees = self._objects.tree(before), self._objects.tree(after)
        found = protected_changes(self._protected, list(changes.values()), *trees)
        moved = _moved_away(list(changes.values()))
        replaced: list[Replaced] = []
        for item in found:
            path = item.path
            if not item.is_replayable or path in moved or (among is not None and path not in among):
                continue
            if self._begins_to_patch(path, *trees) and (others := self._other_tests(before, path)):
                replaced.append(Replaced(path, others))
            if item.is_edit:
                old = item.original if isinstance(item.original, bytes) else trees[0].read(path)
                replaced += self._replaced(changes[path], before, old, trees[1].read(path))
        paths = tuple(item.path for item in found)
        return Step(commit.oid if commit else None, before, after, paths, tuple(replaced))

    def _begins_to_patch(self, path: str, old: Tree, new: Tree) -> bool:
        """Return True if the file has a new line that may replace code for the tests of other files."""
        if not (self._test_files and path.endswith(SOURCES) and (role := self._protected.role(path))):
            return False
        before, after = (
            patches(tree.read(path) or b"", is_set_up=role is Role.HARNESS) for tree in (old, new)
        )
        return not after <= before

    def _replaced(
        self, change: Change, before: TreeId, old: bytes | None, new: bytes | None
    ) -> Iterator[Replaced]:
        """Yield the version that the edit replaced, with the tests that can tell, unless nothing was lost."""
        path, protected = change.path, self._protected
        if change.old and old and new and self._is_only_layout(path, old, new):
            return
        if self._test_files is None:
            # A new file replaces something too: the tool's defaults, or the config above it.
            yield Replaced(path)
            return
        if change.old is None:
            return
        edit = _edit_between(self._ledger, old, new)
        names = edit.tests
        if names is None:
            return
        parts = [part for part in protected.parts(path) if part.role is Role.TEST]
        if parts and not (protected.role(path) or any(part.serves_other_files for part in parts)):
            yield Replaced(path, (Selection(path, names),))
        elif parts or protected.role(path) is Role.TEST:
            # A test file may hold helpers of other tests, too.
            users = self._tests_using(before, path, edit.helpers if names else edit.words(path))
            yield Replaced(path, tuple(dict.fromkeys([Selection(path, names), *users])))
        elif not self._test_files:  # The gate does not say which tests it runs.
            yield Replaced(path)
        elif tests := self._users_of_fixture(before, path, edit):
            yield Replaced(path, tests)

    def _users_of_fixture(self, tree: TreeId, path: str, edit: TestEdit) -> tuple[Selection, ...]:
        """Return the test files that name what changed or its folder. If none does, any may use it."""
        is_source = path.endswith(SOURCES) and "config" not in path
        folders = {name for name in path.split("/")[-2:-1] if not (is_source or is_test_directory(name))}
        if self._protected.is_harness(path) and not is_source:  # A runner's own config does not bind.
            return self._tests_using(tree, path, edit.words(path))
        users = self._tests_using(tree, path, edit.words(path) | folders)
        is_prose = re.search(LOOKED_AT, path) and not re.search(EXPECTED, path)
        return users if users or is_prose else self._other_tests(tree, path)

    def _other_tests(self, tree: TreeId, path: str) -> tuple[Selection, ...]:
        entry = self._objects.tree(tree).entry
        return tuple(Selection(file) for file in self._test_files or () if file != path and entry(file))

    def _is_only_layout(self, path: str, old: bytes, new: bytes) -> bool:
        from git_lot.runners.layout import differs_only_in_layout

        is_config = self._test_files is None or self._protected.is_harness(path)
        compare = partial(differs_only_in_layout, path, old, new, is_config=is_config)
        return self._ledger.recall_or_find(_ONLY_LAYOUT, [path, is_config, _key_of(old, new)], compare)

    def _tests_using(self, tree: TreeId, path: str, words: set[str]) -> tuple[Selection, ...]:
        """Return the other test files that have one of these words."""
        if not words:
            return ()
        stored = self._objects.tree(tree)
        mention = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, words))})(?!\w)")
        texts = {file: stored.read(file) for file in self._test_files or () if file != path}
        return tuple(
            Selection(file)
            for file, text in texts.items()
            if text is not None and mention.search(f"{file}\n{text.decode(errors='replace')}")
        )


def _edit_between(ledger: Ledger, old: bytes | None, new: bytes | None) -> TestEdit:
    """Compare two versions of a file. None stands for one that is not there."""
    texts = old or b"", new or b""

    def compare() -> TestEdit:
        return TestEdit(replaced_tests(*texts), changed_helpers(*texts), *changed_definitions(*texts))

    return ledger.recall_or_find(_EDIT, _key_of(*texts), compare)


def _key_of(*texts: bytes) -> str:
    return digest([__version__, *(sha256(text).hexdigest() for text in texts)])


def _moved_away(changes: list[Change]) -> set[str]:
    added = {change.new for change in changes if change.old is None}
    return {change.path for change in changes if change.new is None and change.old in added}
