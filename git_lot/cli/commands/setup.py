from collections import Counter
from os.path import commonpath, dirname

from git_lot.cli.installation import PLACES, Supplied, steps_left, supply, withdraw
from git_lot.cli.machine import Check, checks
from git_lot.cli.options import JSON, switch
from git_lot.cli.output import Output
from git_lot.cli.run import run_anywhere
from git_lot.cli.views import MARKS
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.results import Result


class SetUp(Result, kw_only=True):
    """Of `setup`. Of the `checks`, only git's bears on the verdict."""

    files: list[Supplied] = []
    checks: list[Check] = []


def command(
    remove: bool = switch("--remove", "Remove the links, before uninstalling."), as_json: bool = JSON
) -> int:
    """Install man pages and completions, and check this machine.

    Links the pages and completions that the installer left out of reach into ~/.local/share, and says what
    this machine lacks and what follows from that. It needs no repository, is safe to repeat, and never
    replaces a file that is not its own.
    """
    return run_anywhere(as_json, lambda out: _set_up(remove, out), SetUp)


def _set_up(remove: bool, out: Output | None) -> SetUp:
    result = SetUp()
    try:
        result.checks = [] if remove else checks()
        result.files.extend(withdraw() if remove else supply())
        foreign = [item.path for item in result.files if item.state == "foreign"]
        result.notes = [f"'{path}' is not ours, so it was left alone" for path in foreign]
        result.notes += () if remove else steps_left(result.files)
    except LotError as error:
        result.add(*error.problems)
    except OSError as error:
        hint = "make it a writable directory, or set XDG_DATA_HOME to one"
        result.add(Problem(Code.STORAGE, f"{str(error.strerror).lower()}: '{error.filename}'", hint))
    for check in result.checks:
        if check.name == "git" and check.fault:
            result.add(Problem(Code.COMMAND_MISSING, f"git can't serve: {check.fault}", check.consequence))
    if out:
        _show(result, out)
    return result


def _show(result: SetUp, out: Output) -> None:
    for kind in PLACES:
        if files := [item for item in result.files if item.kind == kind]:
            states = ", ".join(f"{n} {state}" for state, n in Counter(item.state for item in files).items())
            place = commonpath([dirname(item.path) for item in files])
            out.line("  ", MARKS["pass"], f" {kind:<12}{states}", (f"  {place}", "dim"))
    for check in result.checks:
        if check.fault:
            out.line("  ", ("!", "yellow"), f" {check.name:<12}{check.fault}")
            out.line((f"    {check.consequence}", "dim"))
        else:
            out.line("  ", MARKS["pass"], f" {check.name}")
    if not (result.files or result.checks or result.problems):
        out.line("nothing to remove")
