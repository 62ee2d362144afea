"""Which files a gate's result rests on, so that work can't pass by changing them."""

from collections.abc import Callable
from enum import StrEnum

from msgspec import Struct

from git_lot.rules.patterns import matches


class Role(StrEnum):
    HARNESS = "harness"
    TEST = "test"
    FIXTURE = "fixture"


class ProtectedPart(Struct, frozen=True):
    """Files of which only a part is protected, such as a runner's keys in a manifest.

    `split` gives (protected part, the rest) as comparable values; the first is falsy if the file has no such
    part. `restore(base, candidate)` gives the candidate with the base's protected part. Both get b"" for an
    absent file and raise ValueError on what they can't parse, which makes the whole file count as protected.
    """

    patterns: tuple[str, ...]
    split: Callable[[bytes], tuple[object, object]]
    restore: Callable[[bytes, bytes], bytes]
    role: Role = Role.HARNESS  # TEST for tests that share a file with the code


class Protection(Struct, frozen=True):
    """Gitignore-style patterns from the repository's root. A `!` acts within its own tuple only."""

    tests: tuple[str, ...] = ()  # files that the runner collects
    fixtures: tuple[str, ...] = ()  # what tests use: test directories, data, snapshots
    harness: tuple[str, ...] = ()  # what steers the run; adding one calls for a replay too
    partial: tuple[ProtectedPart, ...] = ()
    is_remembered: bool = False  # whether old versions of its harness stay binding: scripts and tools' config

    def role(self, path: str) -> Role | None:
        """The role of a wholly protected file."""
        if matches(self.harness, path):
            return Role.HARNESS
        if matches(self.tests, path):
            return Role.TEST
        return Role.FIXTURE if matches(self.fixtures, path) else None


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

    def parts(self, path: str) -> list[ProtectedPart]:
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
        return bool(self.role(path)) or any(part.role is Role.HARNESS for part in self.parts(path))
