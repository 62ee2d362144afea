"""Following a gate's command through its wrappers, to the runners and linters that it reaches."""

import posixpath
import re
from typing import NamedTuple

from git_lot.rules.contract import Gate
from git_lot.rules.protection import ProtectedPart
from git_lot.rules.trees import Tree
from git_lot.runners.ecosystems import parts, runners_of
from git_lot.runners.linters.known import Linter, linter_call
from git_lot.runners.protecting import is_named_for_tests
from git_lot.runners.runner import Call
from git_lot.runners.wrappers.expansion import Command, Expansion
from git_lot.runners.wrappers.just import expand_just
from git_lot.runners.wrappers.launchers import expand_launcher
from git_lot.runners.wrappers.make import expand_make
from git_lot.runners.wrappers.pre_commit import expand_pre_commit
from git_lot.runners.wrappers.scripts import (
    expand_script,
    expand_shell_text,
    is_check_script,
    is_shell,
    is_tooling,
    runners_within,
    script_of,
    starts_programs,
)

DEEPEST = 24
RUNNER, LINTER = "runner", "linter"
NAMES_RUNNER = (
    r"\b(py\.?test|unittest|jest|vitest|_?mocha|rspec|phpunit|ctest|nextest|mvnw?|gradlew?|bats|node:test)\b"
    r"(?![\w.-]*/)"  # A folder of that name is no program.
    r"|--test\b|\b(?i:go|cargo)\b.{0,80}\btest\b"
)
_START_NOTHING = ("echo", "printf", "true", "set", "rm", "mkdir", "exit", "fi", "done", "esac")
_OF_COVERAGE = ("coverage", "report", "check-coverage")  # the last two as words after `c8` or `nyc`
_MOST_GUESSED_WORDS = 30


def expand_wrapper(tree: Tree, call: Call) -> Expansion | None:
    """Return what a wrapper such as `make` or `npm run` starts, or None if the program is no known wrapper."""
    # The ecosystems' come first, since `pdm run NAME` may name a task or a program.
    wrappers = [wrapper for module in parts("wrappers") for wrapper in module.WRAPPERS]
    wrappers += [expand_launcher, expand_make, expand_just, expand_pre_commit, expand_shell_text]
    expansions = (expand(tree, call) for expand in wrappers)
    return next((expansion for expansion in expansions if expansion is not None), None)


class _Route(NamedTuple):
    """How the gate comes to a command."""

    via: tuple[str, ...] = ()  # the text of each wrapper on the way
    is_own: bool = True  # no script or recipe lies before it
    is_certain: bool = True  # a runner here is expected to report


class GateCommands:
    def __init__(self, gate: Gate, tree: Tree, *, guesses: bool = False) -> None:
        """If it `guesses`, an unknown program is taken to start its arguments, and a script what it names."""
        self.tree, self._guesses = tree, guesses
        self.is_unread = False  # whether it may start more than was found
        self.has_later_checks = False  # whether any other command follows a runner
        self.calls: dict[str, list[Call]] = {}  # by runner
        self.uncertain_calls: dict[str, list[Call]] = {}
        self.linters: list[tuple[Linter, Call]] = []
        self.harness: list[str] = []
        self.partial: list[ProtectedPart] = []
        self.texts: list[str] = []
        self._reached: dict[tuple[Command, bool], set[str]] = {}
        self.reaches_runner = RUNNER in self._follow(Command(gate.argv, gate.cwd), _Route())
        # A build's scripts could change the tests. Runners that it starts are not the gate's, and do not report.
        for words in gate.build_commands:
            build = GateCommands(Gate(words, cwd=gate.cwd), tree)
            self.harness += build.harness
            self.partial += build.partial

    @property
    def commands(self) -> list[tuple[str, ...]]:
        """The words of every command that the gate was found to reach."""
        return [command.words for command, _ in self._reached]

    def _follow(self, command: Command, route: _Route) -> set[str]:
        """Which of RUNNER and LINTER the command reaches."""
        key = (command, route.is_certain)
        if key not in self._reached and command.words and len(route.via) < DEEPEST:
            self._reached[key] = set()  # a recipe may call itself
            call = Call(posixpath.basename(command.words[0]), command.words[1:], command.cwd, route.via)
            # A linter may also be a wrapper, as `nyc` is, or a runner, as `pytest --cov` is.
            self._reached[key] = self._add_linter(call) | self._look_into(command, call, route)
        return self._reached.get(key, set())

    def _add_linter(self, call: Call) -> set[str]:
        found = linter_call(self.tree, call)
        if found is None:
            return set()
        self.linters.append(found)
        return {LINTER}

    def _add_runners(self, names: list[str], call: Call, route: _Route) -> set[str]:
        calls = self.calls if route.is_certain else self.uncertain_calls
        for name in names:
            calls.setdefault(name, []).append(call)
        return {RUNNER}

    def _look_into(self, command: Command, call: Call, route: _Route) -> set[str]:
        names = runners_of(call)
        # An in-tree `./pytest` is a script like any other.
        script = script_of(self.tree, command) if not names or "/" in command.words[0] else None
        if script and (not names or script[0].endswith(call.program)):
            return self._enter_script(command, *script, route)
        if names:
            return self._add_runners(names, call, route)
        if (expansion := expand_wrapper(self.tree, call)) is not None:
            self.harness += expansion.harness
            self.partial += expansion.partial
            if expansion.harness or expansion.partial:
                route = route._replace(is_own=False)
            return self._enter(expansion, route)
        self.has_later_checks |= bool(self.calls) and call.program not in (*_START_NOTHING, *_OF_COVERAGE)
        if call.program in _START_NOTHING or linter_call(self.tree, call):
            return set()
        self.is_unread = True
        if not self._guesses:
            return set()
        line = " ".join(command.words)
        rest = Command(tuple(line.split()[1:_MOST_GUESSED_WORDS]), command.cwd)
        return self._follow(rest, route) | ({RUNNER} if re.search(NAMES_RUNNER, line) else set())

    def _enter(self, expansion: Expansion, route: _Route) -> set[str]:
        self.texts.append(expansion.text)
        self.is_unread |= bool(re.search(r"\$[({]\w+ ", expansion.text))  # such as make's `$(shell ...)`
        if expansion.text:
            route = route._replace(via=(*route.via, expansion.text))
        reached: set[str] = set()
        for command in expansion.commands:
            reached |= self._follow(command, route)
        for command in expansion.uncertain:
            reached |= self._follow(command, route._replace(is_certain=False))
        return reached

    def _enter_script(self, command: Command, path: str, args: tuple[str, ...], route: _Route) -> set[str]:
        expansion = expand_script(self.tree, command, path)
        call = Call(posixpath.basename(path), args, command.cwd, (*route.via, expansion.text))
        names = runners_within(expansion.text) or runners_of(call)
        if names and is_named_for_tests(call.program):
            # It is a test, so it is no harness, and what it starts is its subject.
            named = posixpath.relpath(path, command.cwd or ".")
            return self._add_runners(names, call._replace(args=(*args, named)), route)
        self.is_unread = True
        if names:
            reached = self._add_runners(names, call, route)
        else:
            reached = self._enter(expansion, route._replace(is_own=False))
        may_be_harness = is_check_script(self.tree, path, command.cwd)
        if (
            self._guesses
            and re.search(NAMES_RUNNER, expansion.text)
            and (may_be_harness or is_shell(expansion.text))
        ):
            reached = reached | {RUNNER}
        is_tool = route.is_own or is_tooling(path, command.cwd)
        if self._guesses:  # It may be a mere argument.
            is_tool = may_be_harness and starts_programs(expansion.text)
        if is_tool or RUNNER in reached or (LINTER in reached and may_be_harness):
            self.harness += expansion.harness
        return reached
