"""The parts of a run that several commands show."""

from collections.abc import Sequence

from git_lot.cli.output import Output, Piece, counted
from git_lot.commands.context import Context
from git_lot.rules.receipts import FlakyTest
from git_lot.rules.results import GateResult, Judgement, Result, by_heading, label

MARKS: dict[str, Piece] = {"pass": ("✓", "green"), "fail": ("✗", "red"), "not-run": ("-", "dim")}
_LISTED = 5


def listed(items: Sequence[str], most: int = _LISTED) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def outcome_counts(tests: dict[str, int] | None) -> str:
    return ", ".join(f"{number:,} {outcome}" for outcome, number in (tests or {}).items() if number)


def flaky_summary(test: FlakyTest) -> str:
    on_base = f", and {test.base_failures} of {test.base_attempts} on the base" if test.base_attempts else ""
    return f"{test.test} (failed {test.failures} of {test.attempts} attempts{on_base})"


def show_heading(result: Judgement, out: Output) -> None:
    if result.lot is None or result.tree is None:
        return
    since = f"{result.base_reason} ({result.base[:7]})" if result.base else "nothing: " + result.base_reason
    expecting = ", expecting red" if result.expect == "red" else ""
    out.line((result.lot, "bold"), f": {counted(result.changed, 'file')} changed since {since}{expecting}")
    for name, command in result.detected.items():
        out.line((f"  no contract, so '{name}' is: {command}", "dim"))


def show_gates(
    gates: Sequence[GateResult], out: Output, indent: str = "  ", *, expects_red: bool = False
) -> None:
    bases = {gate.name: gate for gate in gates if gate.on == "base"}
    shown = [gate for gate in gates if gate.on != "base" or not gate.cached]
    width = max((len(label(gate.name, gate.on)) for gate in shown), default=0)
    for gate in shown:
        summary, why = _summary(gate, bases.get(gate.name)), _why(gate)
        is_only_a_fact = gate.on == "base" or (expects_red and gate.outcome == "fail")
        out.line(
            indent,
            ("·", "dim") if is_only_a_fact else MARKS[gate.outcome],
            f" {label(gate.name, gate.on):<{width}}  {f'{gate.seconds:.1f}s' if gate.run else '':>6}",
            f"  {summary}" if summary else "",
            (f"  {why}", "dim") if why else "",
            (f"  on {gate.worker}", "dim") if gate.worker else "",
        )


def _summary(gate: GateResult, base: GateResult | None) -> str:
    """Return the counts of the run's tests, with the gain over the base."""
    if gate.exit_status_only and gate.on in ("candidate", "landing"):
        return "exit status only"
    summary = outcome_counts(gate.tests)
    if gate.tests and base and base.tests and gate.on in ("candidate", "landing"):
        gained = gate.tests["passed"] - base.tests["passed"]
        return summary.replace(" passed", f" passed ({gained:+})") if gained else summary
    return summary


def _why(gate: GateResult) -> str:
    """Return why the gate ran again, or that its run was reused."""
    # That a base or a replay is another tree goes without saying.
    if gate.why == "first run" or (gate.why == "the tree changed" and gate.on in ("base", "replay")):
        return ""
    return gate.why or ("reused" if gate.cached else "")


def show_facts(result: Judgement, out: Output) -> None:
    """Show what a verdict rests on besides its runs, such as revisions and waivers."""
    facts = {
        "protected files edited": result.tests_changed,
        **by_heading(result.suppressions),
        "revised": result.revised,
        "waived": result.waived,
        "flaky": [flaky_summary(test) for test in result.flaky],
        "seen by no gate": result.unseen,
        "hidden by index flags, so left as indexed": result.flagged,
    }
    if result.skipped:
        more = f" and {len(result.skipped) - 1:,} more (git lot show --tests)" if result.skipped[1:] else ""
        out.line(("  skipped: ", "dim"), result.skipped[0], more)
    for heading, items in facts.items():
        if items:
            out.line((f"  {heading}: ", "dim"), listed(items))


def show_failures(context: Context, result: Result, out: Output) -> None:
    if result.problems:
        from git_lot.cli.failures import show_causes  # Work that passes need not load it.

        show_causes(context, result, out)


def show_judgement(context: Context, result: Judgement, out: Output) -> None:
    show_heading(result, out)
    show_gates(result.gates, out, expects_red=result.expect == "red")
    show_facts(result, out)
    show_failures(context, result, out)


def show_commit(context: Context, result: Judgement, out: Output) -> None:
    """Show the verdict of a command that commits, and the commit."""
    if result.gates:
        show_judgement(context, result, out)
    if result.commit:
        state = "committed " if result.created else "already done: "
        out.line(
            state, (result.commit[:7], "yellow"), f" {context.repo.objects.commit(result.commit).subject}"
        )
