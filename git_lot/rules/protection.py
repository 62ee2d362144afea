"""Which files a gate's result rests on, so that work can't pass by changing them."""

from collections.abc import Callable
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from git_lot.rules.patterns import matches, matches_any_spelling
from git_lot.rules.reports import Footprint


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
    serves_other_files: bool = True  # False if it can hold nothing that the tests of other files use

    def is_in(self, path: str) -> bool:
        return (matches_any_spelling if self.role is Role.HARNESS else matches)(self.patterns, path)


class Protection(Struct, frozen=True):
    """Gitignore-style patterns from the repository's root. A `!` acts within its own tuple only."""

    tests: tuple[str, ...] = ()  # files that the runner collects
    fixtures: tuple[str, ...] = ()  # what tests use: test directories, data, snapshots
    harness: tuple[str, ...] = ()  # what steers the run; adding one calls for a replay too
    partial: tuple[ProtectedPart, ...] = ()
    is_remembered: bool = False  # whether old versions of its harness stay binding: scripts and tools' config
    ignore_files: tuple[str, ...] = ()  # those of the harness whose edits count only if they hide a file

    def role(self, path: str) -> Role | None:
        """Return the file's role, if all of it is protected."""
        if matches(self.harness, path):
            return Role.HARNESS
        if matches(self.tests, path):
            return Role.TEST
        if matches_any_spelling(self.harness, path):
            return Role.HARNESS
        return Role.FIXTURE if matches(self.fixtures, path) else None


class Loaded(Struct, frozen=True):
    """The files that runs have shown to be protected, whatever they are called; see `Footprint`."""

    tests: frozenset[str] = frozenset()
    harness: frozenset[str] = frozenset()
    code_with_tests: frozenset[str] = frozenset()
    tool_config: frozenset[str] = frozenset()

    def with_files_of(self, footprint: Footprint, counts: Callable[[str], bool]) -> "Loaded":
        kinds = self.__struct_fields__
        return Loaded(
            *(getattr(self, kind).union(filter(counts, getattr(footprint, kind))) for kind in kinds)
        )

    def listed(self) -> list[list[str]]:
        return [sorted(getattr(self, kind)) for kind in self.__struct_fields__]


class ProtectedPaths(Struct, frozen=True):
    """All that one gate protects."""

    protections: tuple[Protection, ...]
    declared: tuple[str, ...] = ()  # the contract's `tests`
    linked: frozenset[str] = frozenset()  # files in the chains of links of the above
    loaded: Loaded = Loaded()
    tests_in_code: tuple[ProtectedPart, ...] = ()  # how to split the loaded source files that hold tests

    def role(self, path: str) -> Role | None:
        """Return the file's role, if all of it is protected."""
        roles = {protection.role(path) for protection in self.protections}
        is_loaded = path in self.loaded.harness or path in self.loaded.tool_config
        # Of a manifest that a tool has read, only the tool's own keys count.
        if Role.HARNESS in roles or (is_loaded and not any(p.role is Role.HARNESS for p in self.parts(path))):
            return Role.HARNESS
        if Role.TEST in roles or path in self.linked or path in self.loaded.tests:
            return Role.TEST
        return Role.FIXTURE if Role.FIXTURE in roles or matches(self.declared, path) else None

    def is_ignore_file(self, path: str) -> bool:
        """Return True if the file is protected only because it can hide files from a tool."""
        holders = [item for item in self.protections if item.role(path)]
        is_held_otherwise = not holders or path in self.linked or matches(self.declared, path)
        return not is_held_otherwise and all(matches(item.ignore_files, path) for item in holders)

    def parts(self, path: str) -> list[ProtectedPart]:
        named = [part for item in self.protections for part in item.partial if part.is_in(path)]
        return [*(self.tests_in_code if path in self.loaded.code_with_tests else ()), *named]

    def is_harness(self, path: str) -> bool:
        return Role.HARNESS in (self.role(path), *(part.role for part in self.parts(path)))

    def of_kind(self, *, remembered: bool) -> "ProtectedPaths":
        """Return only the scripts and tools' config, whose old versions stay binding; or only the rest."""
        protections = tuple(item for item in self.protections if item.is_remembered == remembered)
        if remembered:
            return ProtectedPaths(protections, loaded=Loaded(tool_config=self.loaded.tool_config))
        return replace(self, protections=protections, loaded=replace(self.loaded, tool_config=frozenset()))

    def patterns(self) -> list[str]:
        found = list(self.declared)
        for item in self.protections:
            found += [*item.tests, *item.fixtures, *item.harness]
            found += [
                pattern for part in item.partial if part.role is Role.HARNESS for pattern in part.patterns
            ]
        return found

    def holds(self, path: str) -> bool:
        """Return True if the file is protected, wholly or as harness. A source file with tests inside it is not."""
        return bool(self.role(path)) or self.is_harness(path)
