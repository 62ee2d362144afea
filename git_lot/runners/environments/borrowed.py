"""The paths that a gate borrows, where they come from and where they go."""

import posixpath
import re
from collections.abc import Callable
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from git_lot.runners.environments.package_managers import PACKAGE_MANAGERS

_PYTHON_TOOLS = (
    r"(python|pypy|pip)[\d.]*|pytest|py\.test|uvx|tox|nox|hatch|coverage|ruff|mypy|black|flake8|pylint"
)
_NODE_TOOLS = r"node|npx|jest|vitest|mocha|tsc|eslint|prettier"
_OTHER_TOOLS = (
    r"cargo|cargo-nextest|rustc|rustfmt|go|gofmt|golangci-lint|mvn|gradle|.*/(mvnw|gradlew)|dotnet|swift|zig"
    r"|true|false|test|echo|sleep|cmp|diff|grep"
)


class Kind(Enum):
    PYTHON = "python"  # a virtualenv
    NODE = "node"  # node_modules, or Yarn's files in its place
    RUBY = "ruby"  # Bundler's vendor/bundle
    PHP = "php"  # Composer's vendor
    NAMED = "named"  # by the contract's `borrow`
    METADATA = "metadata"  # a version file, or an egg-info directory
    EXTENSION = "extension"  # a compiled Python module


def environment_kinds(program: str) -> tuple[Kind, ...]:
    """Return the environments that a program can be expected to use. A script or `make` may use any."""
    for manager in PACKAGE_MANAGERS:
        if manager.name == program and manager.language in ("python", "node"):
            return (Kind(manager.language),)
    if re.fullmatch(_PYTHON_TOOLS, program):
        return (Kind.PYTHON,)
    if re.fullmatch(_NODE_TOOLS, program):
        return (Kind.NODE,)
    return () if re.fullmatch(_OTHER_TOOLS, program) else (Kind.PYTHON, Kind.NODE, Kind.PHP)


class Borrowed(NamedTuple):
    kind: Kind
    path: str  # from `root`; absolute for a virtualenv outside the worktrees
    root: Path = Path("/")  # the worktree that has it, or the cache's directory if it was prepared
    ignored_parts: tuple[str, ...] = ()  # if the tree tracks some of it, the paths that are borrowed
    is_chosen: bool = False  # by the user's shell or package manager

    @property
    def is_outside(self) -> bool:
        return self.path.startswith("/")

    @property
    def source(self) -> Path:
        return self.root / self.path

    @property
    def project(self) -> str:
        """Return the directory that it was installed for."""
        return posixpath.dirname(self.path.removesuffix("/bundle") if self.kind is Kind.RUBY else self.path)

    @property
    def bin_directory(self) -> str | None:
        if self.kind is Kind.PYTHON:
            return f"{self.path}/bin"
        return f"{self.path}/.bin" if self.source.name == "node_modules" else None

    @property
    def parts(self) -> list["Borrowed"]:
        """Return its ignored parts, or else itself."""
        return [Borrowed(self.kind, path, self.root) for path in self.ignored_parts] or [self]

    def is_used_from(self, cwd: str) -> bool:
        """Return True if a shell in that directory would use it. If not, it belongs to another project."""
        parent = self.project
        return self.is_chosen or self.is_outside or not parent or f"{cwd}/".startswith(f"{parent}/")


class Worktree(NamedTuple):
    root: Path
    ignored: Callable[[], list[str]]  # a wholly ignored directory is one entry ending in "/"


class Mount(NamedTuple):
    """Shown at `target` inside the sandbox; writes to a directory are thrown away, a file is read-only."""

    source: Path
    target: Path
