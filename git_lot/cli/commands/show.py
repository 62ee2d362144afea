import time

from git_lot.cli.options import JSON, argument, option, switch
from git_lot.cli.output import Output, plain
from git_lot.cli.run import make_pasteable, run
from git_lot.cli.views import MARKS, flaky_summary, listed, outcome_counts, show_judgement
from git_lot.commands.context import Context
from git_lot.commands.show import flaky_tests, show
from git_lot.rules.receipts import Receipt
from git_lot.rules.results import Shown, label
from git_lot.rules.revisions import Revision


def command(
    subject: str | None = argument(
        "LOT|REV", "A started lot, or a sealed commit; the last verdict by default."
    ),
    log: str | None = option(
        "--log", "GATE", "Print this gate's log. GATE:candidate, GATE:replay or GATE:base picks the run."
    ),
    tests: bool = switch("--tests", "List every test with its outcome."),
    flaky: bool = switch("--flaky", "Rank the tests that this clone has seen to be flaky."),
    as_json: bool = JSON,
) -> int:
    """Show a verdict, a lot's steps, a commit's receipt or a gate's log.

    A receipt is checked against its commit before it is shown, and fetched if this clone lacks it.
    """
    if flaky:
        return run(as_json, flaky_tests, _show_flaky, Shown)

    def work(context: Context) -> Shown:
        result = show(context, subject, log=log, tests=tests)
        for verdict in filter(None, (result.recorded, *result.verdicts)):
            make_pasteable(verdict)
        return result

    return run(as_json, work, _show, Shown)


def _show_flaky(_context: Context, result: Shown, out: Output) -> None:
    for test in result.flaky:
        share = test.failures / max(test.attempts, 1)
        out.line(f"{share:4.0%}  failed {test.failures} of {test.attempts}\t{test.gate}\t{test.test}")
    if not (result.flaky or result.problems):
        out.line("no test is known to be flaky")


def _show(context: Context, result: Shown, out: Output) -> None:
    if result.logs:
        for file in result.logs:
            with open(file, encoding="utf-8", errors="replace", newline="") as log:
                while chunk := log.read(1 << 16) + log.readline(1 << 16):
                    out.write(plain(chunk))
    elif result.inventory:
        for gate, cases in result.inventory.items():
            out.write("".join(plain(f"{gate}\t{outcome}\t{test}") + "\n" for test, outcome in cases))
    elif not result.problems:
        _show_record(context, result, out)


def _show_record(context: Context, result: Shown, out: Output) -> None:
    if result.receipt and result.commit:
        out.line((result.commit[:7], "yellow"), f" {context.repo.objects.commit(result.commit).subject}")
        _show_receipt(result.receipt, out)
    elif recorded := result.recorded:
        show_judgement(context, recorded, out)
        out.problems(recorded.problems, recorded.verdict.value)
    else:
        out.line((result.lot or "", "bold"), ": nothing has been judged yet")
    for revision in result.revisions:
        _show_revision(revision, out)
    for step in result.steps:
        outcome = f"{step.result} -> {step.routed_to or 'ended'}" if step.result else "with a worker"
        reason = (f"  {step.reason}" if step.reason else "", "dim")
        out.line(f"  step {step.dispatch}  {step.stage}: {outcome}", reason)


def _when(seconds: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(max(0, min(seconds, 2**35))))


def _show_receipt(receipt: Receipt, out: Output) -> None:
    evidence, approval = receipt.evidence, receipt.evidence.approval
    is_batched = evidence.judged_tree != receipt.tree
    rows = {
        "lot": evidence.id,
        "tree": receipt.tree + (f", gated in a batch as {evidence.judged_tree[:12]}" if is_batched else ""),
        "contract": evidence.contract[:16],
        "judged by": evidence.tool,
        "requirements": ", ".join(evidence.requirements),
        "tests edited": listed(evidence.tests_changed),
        "approved by": f"{approval.by}, until {_when(approval.expires)}" if approval else "",
        "flaky": listed([flaky_summary(test) for test in evidence.flaky]),
        "note": "; ".join(evidence.notes),
    }
    for heading, value in rows.items():
        if value:
            out.line((f"  {heading:<14}", "dim"), value)
    for gate in evidence.gates:
        mark = ("·", "dim") if gate.on == "base" else MARKS["pass" if gate.outcome == "pass" else "fail"]
        out.line("  ", mark, f" {label(gate.name, gate.on)}  {outcome_counts(gate.tests)}".rstrip())


def _show_revision(revision: Revision, out: Output) -> None:
    out.line(("  waived: " if revision.waived else "  revised: ", "bold"), revision.reason)
    out.line(f"    by {revision.by}, {_when(revision.at)}", ", signed" if revision.signature else "")
    for item in revision.paths:
        way = "added" if item.new else "removed"
        if item.old and item.new:
            way = f"git diff {item.old.oid[:10]} {item.new.oid[:10]}"
        out.line(f"    {item.path}  ", (way, "dim"))
    for gate, lost in revision.lost.items():
        out.line(f"    '{gate}' no longer runs {len(lost)} of its tests")
    for gate, tests in revision.waived.items():
        out.line(f"    '{gate}' may fail in {listed(tests)}")
    if revision.test_command:
        out.line(f"    test command: {revision.test_command}")
