from msgspec.structs import replace

from git_lot.cli.options import JSON, STAGED, TO, switch
from git_lot.cli.output import Output, Piece, counted
from git_lot.cli.run import pasteable, run
from git_lot.cli.views import listed, show_facts, show_gates, show_heading
from git_lot.commands.context import Context
from git_lot.commands.status import status
from git_lot.rules.problems import Verdict
from git_lot.rules.results import PlanRow, Status

_STYLES = {
    "ready": "green",
    "waiting": "dim",
    "running": "cyan",
    "blocked": "red",
    "done": "yellow",
    "landed": "dim",
}


def command(
    ready: bool = switch("--ready", "Print only the names of the lots that can start."),
    amend: bool = switch("--amend", "Show the work as 'done --amend' would take it."),
    staged: bool = STAGED,
    to: str | None = TO,
    as_json: bool = JSON,
) -> int:
    """Show where the work and the plan stand.

    Prints the base and why it was chosen, whether exactly this work has a verdict, what would be refused, and
    the state of every lot of the plan. It runs no gate, and exits 0 whatever the work's verdict.
    """

    def work(context: Context) -> Status:
        result = status(context, to=to, ready_only=ready, amend=amend, staged=staged)
        result.refusals = [replace(problem, hint=pasteable(problem.hint)) for problem in result.refusals]
        return result

    return run(as_json, work, _show_ready if ready else _show, Status)


def _show_ready(_context: Context, result: Status, out: Output) -> None:
    out.write("".join(f"{name}\n" for name in result.ready))


def _show(_context: Context, result: Status, out: Output) -> None:
    show_heading(result, out)
    if result.stage:
        out.line(f"  stage: {result.stage}", " (with a worker)" if result.dispatch else "")
    if result.changed:
        show_gates(result.gates, out, expects_red=result.expect == "red")
    show_facts(result, out)
    for waiver in result.standing_waivers:
        tests = [test for tests in waiver.tests.values() for test in tests]
        out.line(("  waived: ", "dim"), f"{listed(tests)} ({waiver.revision.reason})")
    if result.refusals:
        out.problems(result.refusals, "refused")
    elif result.changed:
        onward = "done" if result.stage in (None, "done") else "next"
        steps = {None: "not verified: git lot verify", Verdict.PASS: f"verified: git lot {onward}"}
        out.line("  " + pasteable(steps.get(result.last_verdict, "did not pass: git lot show")))
    if result.sealed:
        out.line(f"  {counted(len(result.sealed), 'sealed commit')} to land: ", pasteable("git lot land"))
    if result.plan:
        states = [row.state for row in result.plan]
        out.line()
        out.line(("plan", "bold"), ": ", ", ".join(f"{states.count(s)} {s}" for s in _STYLES if s in states))
        width = max(len(row.name) for row in result.plan)
        for row in result.plan:
            out.line("  ", (f"{row.state:<8}", _STYLES[row.state]), f"{row.name:<{width}}", *_details(row))


def _stage(stage: str | None) -> str:
    if stage == "done":
        return "flow finished"
    return f"at {stage}" if stage else ""


def _details(row: PlanRow) -> list[Piece]:
    details = [f"on {listed(row.waits_on)}" if row.waits_on else "", _stage(row.stage)]
    details += [(row.commit or "")[:7], "needs approval" if row.approval == "needed" else ""]
    text = ", ".join(filter(None, details))
    return [f"  {text}" if text else "", (f"  {row.title[:50]}" if row.title else "", "dim")]
