"""What a pull request is told: the summary in its description, and why the queue rejected it."""

import re
from collections.abc import Iterable, Sequence

from git_lot.judging.policy import Policy
from git_lot.rules.ids import CommitId
from git_lot.rules.landings import covered_by
from git_lot.rules.markdown import block, code, listed, table, text
from git_lot.rules.problems import Problem, Verdict
from git_lot.rules.receipts import FlakyTest
from git_lot.rules.results import GateResult, Judgement, by_heading, label
from git_lot.rules.revisions import Revision

_BEGIN, _END = "<!-- git-lot: summary, after review ", "<!-- git-lot: end -->"
# A beginning that has lost its end must not take the author's text with it.
_SUMMARY = re.compile(
    rf"^{_BEGIN}(\d{{1,20}}) -->(?:(?!^{_BEGIN}).)*?^{_END}(?=\r?$)", re.MULTILINE | re.DOTALL
)
_LONGEST = 40_000  # GitHub takes 65,536 characters, and the author's own text needs room.
_OUTCOMES = {"pass": "passed", "fail": "**failed**", "not-run": "not run"}


def revisions_to_accept(policy: Policy, judgement: Judgement) -> list[Revision]:
    """Return the revisions and waivers that the queue may need, also those that only an earlier commit does."""
    return [*policy.candidate.revisions, *judgement.waivers]


def summary_of(policy: Policy, judgement: Judgement, head: CommitId, flaky: Sequence[FlakyTest]) -> str:
    outcome = "passed" if judgement.verdict is Verdict.PASS else "did not pass"
    base = f" on {code(judgement.target or '')} at {policy.base[:10]}" if policy.base else ""
    to_accept = revisions_to_accept(policy, judgement)
    revisions = dict.fromkeys(_revision_line(item) for item in to_accept if item.kind != "waive")
    waivers = dict.fromkeys(_revision_line(item) for item in to_accept if item.kind == "waive")
    # What a reviewer must not miss comes first, in case the end is cut off.
    sections = {
        "Problems": listed([_problem_line(problem) for problem in judgement.problems]),
        "Revisions: changes of the rules that this work is judged by": listed(list(revisions), 100),
        "Waivers: tests that fail on the base too": listed(list(waivers), 100),
        "Gates": _gates(judgement.gates),
        "Tests edited": listed([code(path) for path in judgement.tests_changed]),
        **{
            heading.capitalize(): listed(list(map(code, places)))
            for heading, places in by_heading(judgement.suppressions).items()
        },
        "Tests added": listed([code(name) for name in _tests_added(policy, judgement.gates)]),
        "Flaky tests": listed(list(dict.fromkeys(map(_flaky_line, flaky)))),
    }
    parts = [f"### git lot: {outcome}", f"{head[:10]}, judged as one change{base}."]
    parts += [f"**{heading}**\n\n{content}" for heading, content in sections.items() if content]
    if not judgement.tests_changed:
        parts.append("No protected file was edited.")
    return _cut("\n\n".join(parts))


def with_summary(description: str, summary: str, last_review: int = 0) -> str:
    """Return the description with this summary in place of the last one. The author's own text stays.

    `last_review` is the id of the last review that was given before the summary had its revisions.
    """
    section = f"{_BEGIN}{last_review} -->\n\n{summary}\n\n{_END}"
    replaced, count = _SUMMARY.subn(lambda _: section, description, count=1)
    return replaced if count else f"{description.rstrip()}\n\n{section}".lstrip("\n")


def shown_since(description: str, revisions: Iterable[Revision]) -> int | None:
    """Return the id of the last review made before the summary showed these revisions, or None if it doesn't."""
    found = _SUMMARY.search(description)
    lines = found[0].splitlines() if found else []
    if not all(f"- {_revision_line(revision)}" in lines for revision in revisions):
        return None
    return int(found[1]) if found else 0


def rejection(head: CommitId, problems: Sequence[Problem], failure: str, advice: str) -> str:
    reasons = listed(list(dict.fromkeys(map(_problem_line, problems))))
    parts = [
        f"The queue of git-lot did not merge {head[:10]}:",
        reasons,
        block(failure[: _LONGEST // 2]),
        advice,
    ]
    return _cut("\n\n".join(filter(None, parts)))


def _revision_line(revision: Revision) -> str:
    covered = covered_by(revision)
    names = ", ".join(map(code, covered[:10])) + (f" and {len(covered) - 10:,} more" if covered[10:] else "")
    return f"{text(revision.reason)}, by {code(revision.by)}" + (f": {names}" if names else "")


def _problem_line(problem: Problem) -> str:
    return f"`{problem.code}`: {text(problem.message)}"


def _flaky_line(flaky: FlakyTest) -> str:
    return f"{code(flaky.test)} failed in {flaky.failures} of {flaky.attempts} attempts"


def _gates(gates: Sequence[GateResult]) -> str:
    rows = []
    for gate in gates:
        if gate.on != "base":
            counts = [f"{number:,} {outcome}" for outcome, number in (gate.tests or {}).items() if number]
            rows.append((text(label(gate.name, gate.on)), _OUTCOMES[gate.outcome], ", ".join(counts)))
    return table(("Gate", "Result", "Tests"), rows) if rows else ""


def _tests_added(policy: Policy, gates: Sequence[GateResult]) -> list[str]:
    """Return the tests that the base's run did not have, and the new protected files that hold none of them."""
    cases = {
        (gate.name, gate.on): [case for run in parts for case in run.cases]
        for gate in reversed(gates)
        if (parts := policy.ledger.runs.of(gate))
    }
    added: dict[str, str] = {}
    for name in policy.gates:
        before, after = cases.get((name, "base")), cases.get((name, "landing"))
        if before is not None and after:
            old = {_name_of(case.id) for case in before}
            added |= {_name_of(case.id): case.file for case in after if _name_of(case.id) not in old}
    new_files = {change.path for change in policy.protected_changes(policy.base_tree) if not change.is_edit}
    return sorted(added) + sorted(new_files - set(added.values()))


def _name_of(test_id: str) -> str:
    """Return a test's id without its parameters, which may hold what only this machine should know."""
    return re.sub(r"\[.*\]$", "", test_id, flags=re.DOTALL)


def _cut(markdown: str) -> str:
    if len(markdown) <= _LONGEST:
        return markdown
    return markdown[:_LONGEST].rpartition("\n")[0] + "\n\n**The rest is too long to show.**"
