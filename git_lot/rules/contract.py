"""The contract: its types and its digest."""

import re
import shlex
from collections.abc import Mapping
from itertools import takewhile
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from git_lot.rules.digests import digest
from git_lot.rules.patterns import matches

CONTRACT_PATH = ".lot/contract.toml"
CONTRACT_VERSION = 1
FLOW_ENDS = ("done", "blocked")

Words = tuple[Annotated[str, Meta(min_length=1)], ...]


class CommandLine(NamedTuple):
    """A command, and the variables that are set for it alone, as in `APP_ENV=test pytest`."""

    variables: Mapping[str, str]
    argv: tuple[str, ...]

    @classmethod
    def of(cls, command: str | tuple[str, ...]) -> "CommandLine":
        words = words_of(command)
        leading = list(takewhile(re.compile(r"[A-Za-z_]\w*=", re.ASCII).match, words))
        return cls(dict(word.split("=", 1) for word in leading), words[len(leading) :])

    @property
    def words(self) -> tuple[str, ...]:
        return (*(f"{name}={value}" for name, value in self.variables.items()), *self.argv)

    def __str__(self) -> str:
        """Return it as a shell, or a contract, takes it."""
        assignments = (f"{name}={shlex.quote(value)}" for name, value in self.variables.items())
        return " ".join((*assignments, shlex.join(self.argv)))


class _Table(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Defaults are left out of digests, so that a key added later changes no stored digest."""


class Gate(_Table, frozen=True):
    run: str | tuple[str, ...]
    runner: str | None = None
    report: str | None = None
    cwd: str = ""
    inputs: Words = ()
    env: Words = ()
    timeout: Annotated[float, Meta(gt=0, le=604_800)] = 900.0
    output_limit: Annotated[int, Meta(gt=0, le=10**12)] = 16_000_000
    min_passed: Annotated[int, Meta(ge=0, le=10**9)] = 0
    strict: bool = False
    after: Words = ()
    exclusive: bool = False
    prepare: str | tuple[str, ...] | None = None
    covers: Words = ()
    build: str | tuple[str | tuple[str, ...], ...] = ()  # in normal form, the words of each command
    retries: Annotated[int, Meta(ge=0, le=20)] = 1
    split: bool = False

    @property
    def argv(self) -> tuple[str, ...]:
        return CommandLine.of(self.run).argv

    @property
    def variables(self) -> Mapping[str, str]:
        return CommandLine.of(self.run).variables

    @property
    def builds(self) -> tuple[CommandLine, ...]:
        return tuple(map(CommandLine.of, (self.build,) if isinstance(self.build, str) else self.build))

    @property
    def build_commands(self) -> tuple[tuple[str, ...], ...]:
        return tuple(build.argv for build in self.builds)

    @property
    def as_typed(self) -> str:
        """The command as one would type it at the repository's root."""
        return (f"cd {shlex.quote(self.cwd)} && " if self.cwd else "") + str(CommandLine.of(self.run))

    @property
    def prepare_argv(self) -> tuple[str, ...]:
        return words_of(self.prepare or ())


class PlannedLot(_Table, frozen=True):
    title: str = ""
    scope: Words = ()
    requirements: Words = ()
    needs: Words = ()
    flow: str | None = None
    approval: bool = False
    gates: dict[str, Gate] = {}


class Stage(_Table, frozen=True):
    expect: Literal["red", "green", "opinion"]
    on_pass: str = msgspec.field(name="pass")
    fail: str | None = None
    error: str = "blocked"
    gated_by: Literal["worker", "runner"] = "worker"
    scope: Words = ()


class Trust(_Table, frozen=True):
    approvers: Words = ()
    verifiers: Words = ()


class Contract(_Table, frozen=True):
    version: Annotated[int, Meta(ge=1)] = 1
    target: Annotated[str, Meta(min_length=1)] | None = None
    frozen: Words = ()
    tests: Words = ()
    borrow: Words = ()
    monorepo: Words = ()
    gates: dict[str, Gate] = {}
    lots: dict[str, PlannedLot] = {}
    flows: dict[str, dict[str, Stage]] = {}
    trust: Trust | None = None
    remember: Annotated[int, Meta(ge=0, le=1000)] = 50

    @property
    def approvers(self) -> tuple[str, ...]:
        return self.trust.approvers if self.trust else ()

    @property
    def verifiers(self) -> tuple[str, ...]:
        return self.trust.verifiers if self.trust else ()

    def digest(self) -> str:
        # Keys are sorted, but a flow's first stage is part of its meaning.
        return digest([self, {name: next(iter(stages)) for name, stages in self.flows.items()}])

    def is_frozen(self, path: str) -> bool:
        return is_always_frozen(path) or matches(self.frozen, path)


def is_settable(name: str) -> bool:
    """Return False for a variable that a command can't set, since the gate's checkout and hooks depend on it."""
    return name not in ("PATH", "PWD", "TMPDIR") and not name.startswith("GIT_LOT_")


def is_always_frozen(path: str) -> bool:
    # In any case, since a case-insensitive file system would take `.LOT` for `.lot`.
    return path.partition("/")[0].lower() in (".lot", ".lfsconfig")


def words_of(command: str | tuple[str, ...]) -> tuple[str, ...]:
    return tuple(shlex.split(command)) if isinstance(command, str) else command
