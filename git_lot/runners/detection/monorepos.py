"""The packages of an npm, pnpm, Yarn, uv, Go or cargo workspace, and their tests."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from git_lot.rules.contract import Gate
from git_lot.rules.patterns import literal
from git_lot.rules.trees import DIRECTORY, Tree
from git_lot.runners.detection.suites import detect_gates
from git_lot.runners.environments.package_managers import managers_for
from git_lot.runners.go.modules import used_modules
from git_lot.runners.manifests import (
    is_file,
    is_inside,
    join,
    setting,
    subdirectories,
    text,
    upwards,
)
from git_lot.runners.packages import member_globs, workspace_directories, workspace_globs


class Kind(NamedTuple):
    manifest: str
    programs: tuple[str, ...]  # that its detected suites start with
    runners: tuple[str, ...]
    tests: str  # paths that show tests; for Go and Rust, a package is enough


NODE = Kind(
    "package.json",
    ("npm", "pnpm", "yarn", "bun"),
    ("jest", "vitest", "mocha", "node", "tap", "bun"),
    r"(\.(test|spec)|(^|/)(test|__tests__)/.*)\.[cm]?[jt]sx?$",
)
UV = Kind("pyproject.toml", ("python3", "tox"), ("pytest", "unittest"), r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
GO = Kind("go.mod", ("go",), ("go",), r"/go\.mod$")
CARGO = Kind("Cargo.toml", ("cargo",), ("cargo", "nextest"), r"/Cargo\.toml$")


class Monorepo(NamedTuple):
    tree: Tree
    kind: Kind
    root: str
    members: tuple[str, ...]  # their folders, apart from the root

    def owner(self, path: str) -> str:
        """Return the member that holds this path, or else the root."""
        return next((at for at in upwards(path) if at in self.members), self.root)

    def files(self, folder: str) -> Iterator[str]:
        """Yield the files below the folder, but for those of other members."""
        for name, entry in self.tree.listing(folder).items():
            if entry.mode != DIRECTORY:
                yield join(folder, name)
            elif join(folder, name) not in self.members:
                yield from self.files(join(folder, name))

    def is_stray_test(self, path: str) -> bool:
        """Return True for a test that lies in no member."""
        is_test = re.search(self.kind.tests, path.removeprefix(self.root and f"{self.root}/"))
        return bool(is_test) and self.root in upwards(path) and self.owner(path) == self.root

    def stray_tests(self) -> list[str]:
        return list(filter(self.is_stray_test, self.files(self.root)))

    def folders_beside_members(self) -> list[str]:
        """Return the folders that lie next to a member, and belong to the root."""
        parents = set(map(posixpath.dirname, self.members)) - {self.root}
        beside = (folder for parent in parents for folder in subdirectories(self.tree, parent))
        return [folder for folder in beside if self.owner(folder) == self.root]

    def member_patterns(self) -> list[str]:
        """Return patterns for the members' folders: one for all that fill a folder."""
        mixed = {self.root, *map(posixpath.dirname, self.folders_beside_members())}
        patterns = set()
        for member in self.members:
            parent = posixpath.dirname(member)
            has_only_members = parent not in mixed and self.owner(parent) == self.root
            patterns.add(f"{literal(parent)}/*" if has_only_members else literal(member))
        return sorted(patterns)

    def inputs_of(self, package: str) -> tuple[str, ...]:
        """Return the `inputs` of a package's gate, before the packages that it uses are added."""
        if self.kind is UV and package == self.root:
            return ()  # The root's tests may test any member.
        # All that is no member's stays in sight: any of it may be shared config.
        hidden = self.member_patterns()
        return ("/**", *(f"!{at}/**" for at in hidden), *(f"{at}/{self.kind.manifest}" for at in hidden))

    def is_tested_by(self, suite: Gate) -> bool:
        return suite.argv[0] in self.kind.programs and suite.cwd in (self.root, *self.members)

    def suite_of(self, package: str) -> Gate | None:
        """Return the gate for one package. Go and Rust have one without tests too, since they must compile."""
        manifest = join(package, self.kind.manifest)
        if self.kind is GO:
            return Gate(("go", "test", "./..."), cwd=package) if is_file(self.tree, manifest) else None
        if self.kind is CARGO:
            name = setting(self.tree, manifest, "package", "name")
            return Gate(("cargo", "test", "-p", str(name)), cwd=package) if name else None
        found = (gate for gate in detect_gates(self.tree, package).values() if gate.cwd == package)
        gate = next(filter(self.is_tested_by, found), None)
        if gate is None or package != self.root:
            return gate
        # Of the root's suites, only pytest can be told to leave the members out.
        if "pytest" not in gate.argv or not self.stray_tests():
            return None
        ignored = (f"--ignore={posixpath.relpath(member, package or '.')}" for member in self.members)
        return Gate((*gate.argv, *ignored), cwd=package)


def _globs(tree: Tree, root: str, kind: Kind) -> list[str]:
    if kind is NODE:
        return workspace_globs(tree, root, managers_for("node"))
    if kind is GO:
        return used_modules(text(tree, join(root, "go.work")))
    return member_globs(tree, join(root, kind.manifest), *(("tool", "uv") if kind is UV else ()))


def monorepos_around(tree: Tree, gates: Iterable[Gate]) -> Iterator[Monorepo]:
    """Yield each workspace in which one of these gates runs."""
    for root in sorted({at for gate in gates for at in upwards(gate.cwd)}):
        for kind in (NODE, UV, GO, CARGO):
            named = workspace_directories(tree, root, _globs(tree, root, kind))
            if members := [at for at in named if is_inside(at) and is_file(tree, join(at, kind.manifest))]:
                yield Monorepo(tree, kind, root, tuple(members))
