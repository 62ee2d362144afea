"""What every command does around its own work: open, catch, print, and choose the exit status."""

import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import closing
from typing import NoReturn, TypeVar

from msgspec.structs import replace

from git_lot.cli.live import LiveProgress
from git_lot.cli.output import USAGE_EXIT, Output
from git_lot.cli.questions import at_terminal
from git_lot.commands.context import Context
from git_lot.ledger.ledger import Ledger
from git_lot.repo.repository import Repository
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.results import Result

R = TypeVar("R", bound=Result)

Show = Callable[[Context, R, Output], None]

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class _Signalled(BaseException):
    pass


def _raise_signalled(number: int, _frame: object) -> None:
    for other in _SIGNALS:
        signal.signal(other, signal.SIG_DFL)  # A second one ends us at once.
    raise _Signalled(number)


def usage(message: str) -> NoReturn:
    """Raise a usage error."""
    raise LotError.of(Code.USAGE, message, "see the command's help, with -h")


def run(
    as_json: bool, work: Callable[[Context], R], show: Show[R], blank: type[R], *, keeps_ledger: bool = True
) -> int:
    """Run a command in the current repository, and return its exit status."""
    return run_anywhere(as_json, lambda out: in_repository(work, show, out, keeps_ledger=keeps_ledger), blank)


def in_repository(
    work: Callable[[Context], R], show: Show[R], out: Output | None, *, keeps_ledger: bool = True
) -> R:
    """Open the repository and its ledger, do the work, and show its result on `out`, if there is one."""
    progress = LiveProgress(Output(sys.stderr))
    with (
        closing(Repository()) as repo,
        closing(Ledger.of(repo, progress, in_memory=not keeps_ledger)) as ledger,
    ):
        context = Context(repo, ledger, progress)
        with closing(progress):
            result = work(context)
        if out:
            show(context, result, out)
        return result


def run_anywhere(as_json: bool, work: Callable[[Output | None], R], blank: type[R]) -> int:
    """Run a command, print its notes and problems or its JSON, and return its exit status.

    `work` gets where to show its result, unless JSON is wanted. `blank` keeps the JSON's shape on an error.
    """
    out, err, result, ended_by = Output(sys.stdout), Output(sys.stderr), blank(), 0
    for number in _SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _raise_signalled)
    try:
        result = work(None if as_json else out)
    except _Signalled as signalled:
        ended_by = signalled.args[0]
        result.add(Problem(Code.INTERRUPTED, "interrupted", "nothing is lost; run the command again"))
    except Exception as error:
        result.add(*_problems_of(error))
    make_pasteable(result)
    if as_json:
        out.json(result)
    else:
        err.notes(result.notes)
        err.problems(result.problems)
    if ended_by:
        # So that a shell loop around us stops too.
        os.kill(os.getpid(), ended_by)
    is_usage = any(problem.code is Code.USAGE for problem in result.problems)
    return USAGE_EXIT if is_usage else result.verdict.exit_code


def pasteable(text: str) -> str:
    """Return the text with the user's options in each command that it names, and no way round a gate for an agent."""
    if not any(words in text for words in ("git lot ", "--accept", "lot.borrow")):
        return text
    from git_lot.cli.hints import left_to_a_person, with_options  # Few runs need it.

    return with_options(text if at_terminal() else left_to_a_person(text), sys.argv[1:])


def make_pasteable(result: Result) -> None:
    # Thousands of problems may share one hint.
    hints = {hint: pasteable(hint) for hint in {problem.hint for problem in result.problems}}
    result.problems = [replace(problem, hint=hints[problem.hint]) for problem in result.problems]
    result.notes = [pasteable(note) for note in result.notes]


def _problems_of(error: Exception) -> tuple[Problem, ...]:
    """Return the problems to report for an error. A fault of ours leaves its traceback in a file."""
    if isinstance(error, LotError):
        return error.problems
    if isinstance(error, OSError):
        where = f": '{error.filename}'" if error.filename else ""
        hint = "check the free space and permissions there, then run the command again"
        return (Problem(Code.STORAGE, f"{(error.strerror or str(error)).lower()}{where}", hint),)
    with tempfile.NamedTemporaryFile(
        "w", prefix="git-lot-", suffix=".log", delete=False, errors="backslashreplace"
    ) as log:
        traceback.print_exc(file=log)
    return (Problem(Code.INTERNAL, f"a fault in git-lot: {error!r}", f"please report it, with '{log.name}'"),)
