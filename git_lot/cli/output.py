"""Printing. Users' text stays text, and rich is loaded only for a terminal."""

import json
import os
import re
import select
import sys
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, TextIO

import msgspec

from git_lot.rules.judge import doctor_hint, log_hint
from git_lot.rules.problems import Code, Problem
from git_lot.rules.results import Result

if TYPE_CHECKING:
    from rich.console import Console

USAGE_EXIT = 2
_SHOWN_OF_A_KIND, _ENOUGH_HINTS = 5, 2
_ESCAPES = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"

Piece = str | tuple[str, str]  # text, or text and a rich style

_write_errors: list[str] = []


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def plain(text: str) -> str:
    """Return the text without terminal escapes, and with other control characters spelled out."""
    if text.isprintable():
        return text

    def spelled(found: re.Match[str]) -> str:
        code = ord(found[0])
        return f"\\x{code & 0xFF:02x}" if code < 0x100 or 0xDC80 <= code <= 0xDCFF else f"\\u{code:04x}"

    return re.sub(_CONTROLS, spelled, re.sub(_ESCAPES, "", text.replace("\r\n", "\n")))


class Output:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.is_terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
        self.has_no_reader = False

    @cached_property
    def console(self) -> "Console":
        from rich.console import Console

        return Console(file=self.stream, markup=False, emoji=False, highlight=False, soft_wrap=True)

    def write(self, text: str) -> None:
        try:
            self._send(text.encode(self.stream.encoding, "replace"))
        except OSError as error:
            self.has_no_reader = True
            # A reader that has gone, such as `head`, has all that it wanted.
            if not isinstance(error, BrokenPipeError):
                _write_errors.append(f"can't write to {self.stream.name}: {error.strerror}")
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())

    def _send(self, data: bytes) -> None:
        while True:
            try:
                data = data[self.stream.buffer.write(data) :]
                self.stream.flush()
                if not data:
                    return
            except BlockingIOError as error:
                # Our parent made the pipe non-blocking, and it is full.
                data = data[error.characters_written :]
                select.select([], [self.stream], [])

    def line(self, *pieces: Piece) -> None:
        pairs = [(piece, "") if isinstance(piece, str) else piece for piece in pieces]
        styled = [(plain(text), style) for text, style in pairs]
        if self.is_terminal and not os.environ.get("NO_COLOR"):
            from rich.text import Text

            self.console.print(Text.assemble(*styled))
        else:
            self.write("".join(text for text, _ in styled) + "\n")

    def json(self, value: object) -> None:
        self.write(json.dumps(msgspec.to_builtins(value)) + "\n")

    def hint(self, text: str) -> None:
        if os.environ.get("GIT_ADVICE", "").lower() not in ("0", "false", "no", "off"):
            self.line((f"hint: {text}", "yellow"))

    def notes(self, notes: Iterable[str]) -> None:
        for note in notes:
            self.line(("note: ", "cyan"), note)

    def problems(self, problems: Sequence[Problem], label: str = "error") -> None:
        """Print the first few problems of each kind, then their hints."""
        kinds: dict[tuple[Code, str | None, str | None, bool], dict[str, Problem]] = {}
        for problem in problems:
            alike = kinds.setdefault((problem.code, problem.gate, problem.commit, problem.fails_on_base), {})
            alike.setdefault(problem.message, problem)
        names_commits = len({problem.commit for problem in problems}) > 1
        prefix = (f"{label}: ", "bold red")
        hints: dict[str, None] = {}
        spare: list[str] = []
        for (code, gate, commit, fails_on_base), alike in kinds.items():
            shown = list(alike.values())[:_SHOWN_OF_A_KIND]
            for problem in shown:
                is_unnamed = commit and names_commits and commit[:10] not in problem.message
                of_commit = f"{commit[:10]}: " if commit and is_unnamed else ""
                self.line(prefix, of_commit + problem.message, (f" [{code}]", "dim"))
            if len(alike) > _SHOWN_OF_A_KIND:
                self.line(prefix, f"and {len(alike) - _SHOWN_OF_A_KIND} more like these; --json lists them")
            # How to repeat one failed test shows how to repeat the others.
            hints |= {problem.hint: None for problem in (shown[:1] if code is Code.TEST_FAILED else shown)}
            if gate and code in (Code.ORIGINAL_TEST_FAILED, Code.TEST_FAILED, Code.TESTS_INCOMPLETE):
                spare.append(doctor_hint(gate) if fails_on_base and not commit else log_hint(gate))
        room = max(0, _ENOUGH_HINTS - len(hints))
        for hint in [*hints, *[hint for hint in dict.fromkeys(spare) if hint not in hints][:room]]:
            self.hint(hint)


def print_trace(step: str, seconds: float) -> None:
    line = plain(step).replace("\n", " ")
    Output(sys.stderr).write(f"trace: {seconds * 1000:8.1f} ms  {line}\n")


def exit_status(status: int) -> int:
    """Return the command's own status, or report that some of its output could not be written."""
    Output(sys.stdout).write("")
    if not _write_errors:
        return status
    hint = "send the output to a place with free space, then run the command again"
    Output(sys.stderr).problems([Problem(Code.STORAGE, _write_errors[0], hint)])
    return Code.STORAGE.verdict.exit_code


def fail_usage(message: str, args: Sequence[str]) -> int:
    """Report a command line that can't be parsed, and return the exit status."""
    command = f" {args[0]}" if args and args[0].isalpha() and "No such command" not in message else ""
    problem = Problem(Code.USAGE, message[:1].lower() + message[1:].rstrip("."), f"see: git lot{command} -h")
    if "--json" in args:
        result = Result()
        result.add(problem)
        Output(sys.stdout).json(result)
    else:
        Output(sys.stderr).problems([problem])
    return USAGE_EXIT
