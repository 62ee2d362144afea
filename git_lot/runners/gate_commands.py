"""Following a gate's command through its wrappers, to the runners and linters that it reaches."""

import posixpath
import re
from typing import NamedTuple

from git_lot.rules.contract import CommandLine, Gate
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
    is_run_by_shell,
    is_shell,
    is_tooling,
    runners_within,
    script_of,
    starts_programs,
)

_DEEPEST = 24
_RUNNER, _LINTER = "runner", "linter"
NAMES_RUNNER = (
    r"\b(py\.?test|unittest|jest|vitest|_?mocha|rspec|phpunit|ctest|nextest|mvnw?|gradlew?|bats|node:test)\b"
    r"(?![\w.-]*/)"  # A folder of that name is no program.
    r"|--test\b|\b(?i:go|cargo)\b.{0,80}\btest\b"
)
_START_NOTHING = ("echo", "printf", "true", "set", "rm", "mkdir", "exit", "fi", "done", "esac")
_OF_COVERAGE = ("coverage", "report", "check-coverage")  # the last two as words after `c8` or `nyc`
_MOST_GUESSED_WORDS = 30


def _expand_wrapper(tree: Tree, call: Call) -> Expansion | None:
    """Return what a wrapper such as `make` or `npm run` starts, or None if the program is no known wrapper."""
    # The ecosystems' come first, since `pdm run NAME` may name a task or a program.
    wrappers = [wrapper for module in parts("wrappers") for wrapper in module.WRAPPERS]
    wrappers += [expand_launcher, expand_make, expand_just, expand_pre_commit, expand_shell_text]
    expansions = (expand(tree, call) for expand in wrappers)
    return next((expansion for expansion in expansions if expansion is not None), None)


class Step(NamedTuple):
    """One command that a gate starts, directly or through wrappers."""

    command: Command
    call: Call  # of a script, its name and arguments without the interpreter
    is_wrapper: bool = False  # the commands that it starts are steps too
    runner: str = ""  # the test runner that it is, if any
    variables: tuple[str, ...] = ()  # each `NAME=value` that its wrappers set, the nearest last


class _Route(NamedTuple):
    """How the gate comes to a command."""

    via: tuple[str, ...] = ()  # the text of each wrapper on the way
    is_direct: bool = True  # no script or recipe lies before it
    is_certain: bool = True  # a runner here is expected to report
    variables: tuple[str, ...] = ()  # each `NAME=value` that is set on the way


class GateCommands:
    """All that a gate's command is found to start, and the files that decide it."""

    def __init__(
        self, gate: Gate, tree: Tree, *, guesses: bool = False, only_shell_scripts: bool = False
    ) -> None:
        """Follow the gate's command.

        If it `guesses`, an unknown program is taken to start its arguments, and a script what it names.
        """
        self._tree, self._guesses, self._only_shell_scripts = tree, guesses, only_shell_scripts
        self.is_unread = False  # it may start more than was found
        self.has_later_checks = False  # some other command follows a runner
        self.steps: dict[Command, Step] = {}
        self.calls: dict[str, list[Call]] = {}  # by runner
        self.uncertain_calls: dict[str, list[Call]] = {}
        self.linters: list[tuple[Linter, Call]] = []
        self.harness: list[str] = []
        self.partial: list[ProtectedPart] = []
        self.texts: list[str] = []
        self._reached: dict[tuple[Command, bool], set[str]] = {}
        # Runners look for their variables in the texts on the way.
        start = _Route(via=(str(CommandLine.of(gate.run)),) if gate.variables else ())
        self.reaches_runner = _RUNNER in self._follow(Command(gate.argv, gate.cwd), start)
        # A build's scripts could change the tests. Runners that it starts are not the gate's, and do not report.
        for words in gate.build_commands:
            build = GateCommands(Gate(words, cwd=gate.cwd), tree)
            self.harness += build.harness
            self.partial += build.partial

    @property
    def commands(self) -> list[tuple[str, ...]]:
        """The words of each step."""
        return [command.words for command in self.steps]

    def _follow(self, command: Command, route: _Route) -> set[str]:
        """Note all that the command starts, and return which of `_RUNNER` and `_LINTER` are among it."""
        route = route._replace(variables=(*route.variables, *command.variables))
        command = Command(command.words, command.cwd)
        key = (command, route.is_certain)
        if key not in self._reached and command.words and len(route.via) < _DEEPEST:
            self._reached[key] = set()  # A recipe may call itself.
            call = Call(posixpath.basename(command.words[0]), command.words[1:], command.cwd, route.via)
            # A linter may also be a wrapper, as `nyc` is, or a runner, as `pytest --cov` is.
            if linter := linter_call(self._tree, call):
                self.linters.append(linter)
            reached = self._look_into(command, call, route, is_linter=bool(linter))
            self.steps[command] = self.steps[command]._replace(variables=route.variables)
            self._reached[key] = reached | {_LINTER} if linter else reached
        return self._reached.get(key, set())

    def _look_into(self, command: Command, call: Call, route: _Route, *, is_linter: bool) -> set[str]:
        names = runners_of(call)
        # An in-tree `./pytest` is a script like any other.
        script = script_of(self._tree, command) if not names or "/" in command.words[0] else None
        if script and (not names or script[0].endswith(call.program)):
            return self._enter_script(command, *script, route)
        if names:
            self.steps[command] = Step(command, call, runner=names[0])
            return self._add_runners(names, call, route)
        if (expansion := _expand_wrapper(self._tree, call)) is not None:
            self.steps[command] = Step(command, call, bool(expansion.commands or expansion.uncertain))
            self.harness += expansion.harness
            self.partial += expansion.partial
            if expansion.harness or expansion.partial:
                route = route._replace(is_direct=False)
            return self._enter(expansion, route)
        self.steps[command] = Step(command, call)
        self.has_later_checks |= bool(self.calls) and call.program not in (*_START_NOTHING, *_OF_COVERAGE)
        if call.program in _START_NOTHING or is_linter:
            return set()
        self.is_unread = True
        return self._guess(command, route) if self._guesses else set()

    def _guess(self, command: Command, route: _Route) -> set[str]:
        """Follow the arguments of an unknown program as if they were a command."""
        line = " ".join(command.words)
        reached = self._follow(Command(tuple(line.split()[1:_MOST_GUESSED_WORDS]), command.cwd), route)
        return reached | {_RUNNER} if re.search(NAMES_RUNNER, line) else reached

    def _add_runners(self, names: list[str], call: Call, route: _Route) -> set[str]:
        calls = self.calls if route.is_certain else self.uncertain_calls
        for name in names:
            calls.setdefault(name, []).append(call)
        return {_RUNNER}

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
        expansion = expand_script(self._tree, command, path)
        call = Call(posixpath.basename(path), args, command.cwd, (*route.via, expansion.text))
        names = runners_within(expansion.text) or runners_of(call)
        if is_run_by_shell(command, path, expansion.text):
            self.steps[command] = Step(command, call, bool(expansion.commands) and not names)
        else:
            self.steps[command] = Step(command, call, runner=next(iter(runners_of(call)), ""))
            self.has_later_checks |= bool(self.calls) and not (names or expansion.commands)
            if self._only_shell_scripts:
                return set()
        if names and is_named_for_tests(call.program):
            # It is a test, so it is no harness, and what it starts is its subject.
            named = posixpath.relpath(path, command.cwd or ".")
            return self._add_runners(names, call._replace(args=(*args, named)), route)
        self.is_unread = True
        if names:
            reached = self._add_runners(names, call, route)
        else:
            reached = self._enter(expansion, route._replace(is_direct=False))
        may_be_harness = is_check_script(self._tree, path, command.cwd)
        if self._guesses:  # The script may be a mere argument.
            is_tool = may_be_harness and starts_programs(expansion.text)
            if re.search(NAMES_RUNNER, expansion.text) and (may_be_harness or is_shell(expansion.text)):
                reached = reached | {_RUNNER}
        else:
            is_tool = route.is_direct or is_tooling(path, command.cwd)
        if is_tool or _RUNNER in reached or (_LINTER in reached and may_be_harness):
            self.harness += expansion.harness
        return reached
