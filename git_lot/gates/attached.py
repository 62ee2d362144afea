"""A gate's command on the user's own terminal, with no limit on time or output."""

import os
import signal
import sys
import termios
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from git_lot.gates.execution import Execution
from git_lot.gates.process import Ended, ProcessTree
from git_lot.rules.reports import Ending

_TERMINAL_VARIABLES = ("TERM", "TERMINFO", "TERMINFO_DIRS", "COLORTERM", "NO_COLOR")
# bubblewrap must ignore the keys' signals, or Ctrl-C would end it. The command inside must not.
_RESTORE_SIGNALS = """\
import os, signal, sys
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
try:
    os.execv(sys.argv[1], sys.argv[1:])
except OSError as error:
    print(f"{sys.argv[1]}: {error.strerror}", file=sys.stderr)
    sys.exit(127)
"""


class AttachedExecution(Execution):
    """Runs the gate in our process group, so that Ctrl-C, Ctrl-Z and pipelines work as for any command."""

    stdout = 1  # the descriptor that gets its standard output
    observes_reads = False

    def _run_command(
        self, argv: Sequence[str], cwd: str, env: Mapping[str, str], follow: Callable[[], None] | None = None
    ) -> Ended:
        if not (place := self.checkout.root / cwd).is_dir():
            ended = super()._run_command(argv, cwd, env)
            os.write(2, self.log.read_bytes())
            return ended
        self.log.write_text("The output went to the terminal.\n")
        if self.sandboxed:
            python = os.path.realpath(sys.executable)  # The sandbox may hide our own environment.
            argv = [*self._sandbox(cwd), python, "-I", "-S", "-c", _RESTORE_SIGNALS, *argv]
        terminal = {name: os.environ[name] for name in _TERMINAL_VARIABLES if name in os.environ}
        env = {**env, **(terminal if os.isatty(self.stdout) else {}), "PWD": str(self.root / cwd)}
        self.repo.objects.close()  # Ctrl-C would end its git processes. They start again when needed.
        with _lending_the_terminal():
            tree = ProcessTree(
                argv, env, self.slot.lock, sandboxed=self.sandboxed, cwd=place, stdout=self.stdout
            )
            try:
                status = tree.process.wait()
            finally:
                tree.end()
        return Ended(Ending.EXITED, status if status >= 0 else 128 - status, 0, "")


@contextmanager
def _lending_the_terminal() -> Iterator[None]:
    """Leave Ctrl-C to the command, and take the terminal back in the state that it had."""
    with ExitStack() as undo:
        for number in (signal.SIGINT, signal.SIGQUIT):
            undo.callback(signal.signal, number, signal.signal(number, signal.SIG_IGN))
        with suppress(OSError):  # There may be no terminal.
            if os.tcgetpgrp(0) == os.getpgrp():
                undo.callback(_take_back, termios.tcgetattr(0))
        yield


def _take_back(settings: list[Any]) -> None:
    """Take the terminal back. A shell in the sandbox can't see our group, and leaves it to one that is gone."""
    usual = signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    with suppress(OSError, termios.error):  # It may have hung up.
        if _is_gone(os.tcgetpgrp(0)):
            os.tcsetpgrp(0, os.getpgrp())
        if os.tcgetpgrp(0) == os.getpgrp():
            termios.tcsetattr(0, termios.TCSADRAIN, settings)
    signal.signal(signal.SIGTTOU, usual)


def _is_gone(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except ProcessLookupError:
        return True
    return False
