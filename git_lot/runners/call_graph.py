"""Following a gate's command through its wrappers, to the runners that it reaches."""

import posixpath

from git_lot.rules.contract import Gate
from git_lot.rules.protection import ProtectedPart
from git_lot.rules.trees import Tree
from git_lot.runners.protecting import is_named_for_tests
from git_lot.runners.runner import Call, runners
from git_lot.runners.wrappers.expansion import Command, Expansion
from git_lot.runners.wrappers.launchers import expand_launcher
from git_lot.runners.wrappers.make import expand_make
from git_lot.runners.wrappers.packages import expand_package_script
from git_lot.runners.wrappers.scripts import (
    expand_interpreter,
    expand_script,
    is_tooling,
    runners_within,
    script_of,
)
from git_lot.runners.wrappers.tox import expand_tox

WRAPPERS = (expand_launcher, expand_make, expand_package_script, expand_tox, expand_interpreter)
DEEPEST = 24


class CallGraph:
    def __init__(self, gate: Gate, tree: Tree) -> None:
        self.tree = tree
        self.calls: dict[str, list[Call]] = {}  # by runner
        self.harness: list[str] = []
        self.partial: list[ProtectedPart] = []
        self.texts: list[str] = []
        self._reaches_runner: dict[Command, bool] = {}
        self._follow(Command(gate.argv, gate.cwd), (), is_own=True)

    def _follow(self, command: Command, via: tuple[str, ...], is_own: bool) -> bool:
        """Whether the command reaches a runner. `is_own` while no script or recipe lies before it."""
        if command not in self._reaches_runner and command.words and len(via) < DEEPEST:
            self._reaches_runner[command] = False  # a recipe may call itself
            self._reaches_runner[command] = self._look_into(command, via, is_own)
        return self._reaches_runner.get(command, False)

    def _look_into(self, command: Command, via: tuple[str, ...], is_own: bool) -> bool:
        call = Call(posixpath.basename(command.words[0]), command.words[1:], command.cwd, via)
        names = [name for name, runner in runners().items() if runner.recognises(call)]
        # An in-tree `./pytest` is a script like any other.
        script = script_of(self.tree, command) if not names or "/" in command.words[0] else None
        if script and (not names or script[0].endswith(call.program)):
            return self._enter_script(command, *script, via, is_own)
        for name in names:
            self.calls.setdefault(name, []).append(call)
        for expand_wrapper in () if names else WRAPPERS:
            if (expansion := expand_wrapper(self.tree, call)) is not None:
                self.harness += expansion.harness
                self.partial += expansion.partial
                return self._enter(expansion, via, is_own and not (expansion.harness or expansion.partial))
        return bool(names)

    def _enter(self, expansion: Expansion, via: tuple[str, ...], is_own: bool) -> bool:
        self.texts.append(expansion.text)
        via = (*via, expansion.text) if expansion.text else via
        reached = [self._follow(command, via, is_own) for command in expansion.commands]
        return any(reached)

    def _enter_script(
        self, command: Command, path: str, args: tuple[str, ...], via: tuple[str, ...], is_own: bool
    ) -> bool:
        expansion = expand_script(self.tree, command, path)
        call = Call(posixpath.basename(path), args, command.cwd, (*via, expansion.text))
        names = runners_within(expansion.text) or [
            name for name, runner in runners().items() if runner.recognises(call)
        ]
        is_test = bool(names) and is_named_for_tests(call.program)
        for name in names:
            named = posixpath.relpath(path, command.cwd or ".")
            self.calls.setdefault(name, []).append(call._replace(args=(*args, named)) if is_test else call)
        # What a test starts is its subject, not its harness.
        reaches_runner = bool(names) or self._enter(expansion, via, is_own=False)
        if not is_test and (is_own or reaches_runner or is_tooling(path, command.cwd)):
            self.harness += expansion.harness
        return reaches_runner
