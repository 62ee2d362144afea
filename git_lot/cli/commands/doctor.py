import shlex
import sys
from collections.abc import Sequence

from git_lot.cli.options import JSON, TO, argument
from git_lot.cli.output import Output, counted
from git_lot.cli.questions import agrees, at_terminal
from git_lot.cli.run import pasteable, run
from git_lot.cli.views import MARKS, listed
from git_lot.commands.context import Context
from git_lot.commands.doctor import doctor
from git_lot.gates.experiments import Difference, names
from git_lot.rules.contract import CONTRACT_PATH
from git_lot.rules.troubleshooting import Diagnosed, Diagnosis

_FINDINGS = {
    "passes": "passes as it is",
    "fixed": "fails as it is, and passes with:",
    "partly-fixed": "fails whatever it is given, but gets further with:",
    "unexplained": "fails even with your variables and ignored files",
    "flaky": "passes in some runs and fails in others that are given the same",
}


def command(
    gate: str | None = argument("GATE", "Only this gate. By default, each in turn."),
    to: str | None = TO,
    as_json: bool = JSON,
) -> int:
    """Find out why a gate fails that passes by hand.

    Runs the gate in a checkout with the variables and ignored files that it is usually not given, narrows them
    down, and prints the line to add, or adds it to your git config if you agree. It asks first, since the gate's
    code gets your secrets. No value is printed or stored.
    """
    return run(
        as_json,
        lambda context: doctor(context, gate, to, _confirm if at_terminal() else None),
        _show,
        Diagnosed,
    )


def _confirm(gate: str, differences: Sequence[Difference]) -> bool:
    err = Output(sys.stderr)
    err.line((gate, "bold"), " fails as it is. To find out why, its code would be run several times with:")
    for kind, thing in (("variable", "withheld variable"), ("path", "ignored path")):
        if found := names(differences, kind):
            err.line(f"  {counted(len(found), thing)}: {listed(found)}")
    if Difference("no-sandbox") in differences:
        err.line("  no sandbox")
    return agrees("These may hold your secrets. Go on?")


def _show(context: Context, result: Diagnosed, out: Output) -> None:
    for found in result.diagnoses:
        mark = MARKS["pass" if found.finding == "passes" else "fail"]
        runs = (f" ({counted(found.runs, 'run')})", "dim")
        out.line(mark, " ", (found.gate, "bold"), runs, f" {_FINDINGS[found.finding]}")
        _show_causes(found, out)
        if found.contract_lines:
            _show_lines(found, result.has_contract, out)
        if found.commands and at_terminal():
            _offer_commands(context, found)
        if found.finding in ("partly-fixed", "unexplained", "flaky"):
            out.hint(f"to see its output, or debug it: git lot run {shlex.quote(found.gate)}")


def _show_causes(found: Diagnosis, out: Output) -> None:
    for name in found.variables:
        out.line("    the variable ", (name, "bold"))
    for path in found.paths:
        out.line("    the ignored path ", (path, "bold"))
    if found.fails_with_ci:
        out.line("    CI unset. Gates get CI=true, so make it pass by hand after: export CI=true")
    if found.fails_in_sandbox:
        out.line("    no sandbox. To do without one here: git config lot.sandbox none")


def _show_lines(found: Diagnosis, has_contract: bool, out: Output) -> None:
    if found.commands:
        out.line()
        out.line("For you alone, in all your repositories:")
        for line in found.commands:
            out.line("    ", (line, "cyan"))
    out.line()
    first = "" if has_contract else " (which 'git lot init' writes)"
    out.line(f"For everyone, in {CONTRACT_PATH}{first}:")
    places = {"borrow": "at the top", "env": f"in the table of the gate '{found.gate}'"}
    for key, line in found.contract_lines.items():
        out.line("    ", (line, "cyan"), (f"  # {places[key]}", "dim"))
    out.line(pasteable('  and then: git lot revise -m "Give the gate what it needs" .lot/'))


def _offer_commands(context: Context, found: Diagnosis) -> None:
    needed = ", ".join([*found.variables, *found.paths])
    if agrees(f"Let your gates have {needed} from now on, in all your repositories?"):
        for line in found.commands:
            context.repo.git.run(*shlex.split(line)[1:])
