"""An audit's report, as text and as Markdown. The text leaves out the commits with nothing to report."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from git_lot.cli.output import Output, counted
from git_lot.cli.views import MARKS, listed, show_failures
from git_lot.commands.context import Context
from git_lot.rules import markdown
from git_lot.rules.audits import Audit, Audited, ChangedSetting, ReportedRevision
from git_lot.rules.commits import one_line
from git_lot.rules.problems import Verdict
from git_lot.rules.results import by_heading

_ACCEPTED = {
    "terminal": "at a terminal",
    "landing": "on landing",
    "review": "in review",
    "signature": "with an approver's signature",
}
_NAMED_AT_MOST = 20


class _Style(NamedTuple):
    """How users' text is written."""

    text: Callable[[str], str]
    code: Callable[[str], str]

    def names(self, names: list[str]) -> str:
        return listed([self.code(name) for name in names], _NAMED_AT_MOST)


def show_text(context: Context, result: Audit, out: Output) -> None:
    for commit in result.commits:
        facts = _facts(commit, _Style(one_line, one_line))
        if facts or commit.verdict is not Verdict.PASS:
            mark = MARKS["pass" if commit.verdict is Verdict.PASS else "fail"]
            short = (commit.commit[:10], "yellow")
            out.line(mark, " ", short, f" {commit.subject}  ", (commit.author, "dim"))
        for label, fact in facts:
            out.line((f"    {label + ':':<10} ", "dim"), fact)
    if result.commits or not result.problems:
        out.line(_summary(result))
    show_failures(context, result, out)


def show_markdown(_context: Context, result: Audit, out: Output) -> None:
    text, code = style = _Style(markdown.text, markdown.code)
    lines = [f"## Audit: {result.verdict}"]
    if result.commits or not result.problems:
        lines += ["", _summary(result)]
    problems: dict[str | None, list[str]] = {}
    for problem in result.problems:
        problems.setdefault(problem.commit, []).append(f"- **{problem.code}:** {text(problem.message)}")
    if None in problems:
        lines += ["", *problems[None]]
    for commit in result.commits:
        facts = [f"- **{label}:** {fact}" for label, fact in _facts(commit, style)]
        heading = f"### {code(commit.commit[:10])} {text(commit.subject)}"
        lines += ["", heading, "", f"- **author:** {text(commit.author)}"]
        lines += [*_pull_request(commit), *problems.get(commit.commit, []), *facts]
    for line in lines:
        out.line(line)


def _pull_request(commit: Audited) -> list[str]:
    approvers = ", ".join(map(markdown.text, commit.pull_request_approvers))
    approved = f", approved by {approvers}" if approvers else ""
    return [f"- **pull request:** #{commit.pull_request}{approved}"] if commit.pull_request else []


def _summary(result: Audit) -> str:
    commits = result.commits
    bad = sum(commit.verdict is not Verdict.PASS for commit in commits)
    counts = {
        "changed test file": len({test.path for commit in commits for test in commit.tests}),
        "contract change": sum(bool(commit.contract) for commit in commits),
        "revision": sum(len(commit.revisions) for commit in commits),
        "waiver": sum(len(commit.waivers) for commit in commits),
    }
    found = ", ".join(counted(number, thing) for thing, number in counts.items() if number)
    return f"{counted(len(commits), 'commit')} audited, {bad} at fault" + (f"; {found}" if found else "")


def _facts(commit: Audited, style: _Style) -> list[tuple[str, str]]:
    """Return what is reported of a commit, each with its label. An ordinary lot that touched no test has none."""
    return [*_origin(commit, style), *_changes(commit, style), *_decisions(commit, style)]


def _origin(commit: Audited, style: _Style) -> Iterator[tuple[str, str]]:
    if commit.part_of:
        yield "judged", f"not alone, but as a part of {style.code(commit.part_of[:10])}"
    if commit.found_by == "change":
        yield "receipt", "of the same change on another base"
    origins = {"reverts": commit.reverts, "copy of": commit.picked_from}
    for label, oids in origins.items():
        if oids:
            yield label, style.names([oid[:10] for oid in oids])
    if commit.plans:
        yield "lot", style.names(commit.plans)


def _changes(commit: Audited, style: _Style) -> Iterator[tuple[str, str]]:
    for change in ("added", "extended", "removed"):
        if paths := [test.path for test in commit.tests if test.change == change]:
            yield "tests", f"{change} {style.names(paths)}"
    for test in commit.tests:
        if test.change == "edited":
            names = f" ({style.names(test.tests)})" if test.tests else ""
            yield "tests", f"edited {style.code(test.path)}{names}"
    for heading, places in by_heading(commit.suppressions).items():
        if places:
            yield "code", f"{heading}: {style.names(places)}"
    if commit.dependencies:
        yield "dependencies", f"changed {style.names(commit.dependencies)}"
    for setting in commit.contract:
        yield "contract", _setting(setting, style)


def _decisions(commit: Audited, style: _Style) -> Iterator[tuple[str, str]]:
    text, code = style
    for label, revisions in (("revision", commit.revisions), ("waiver", commit.waivers)):
        for revision in revisions:
            yield label, _revision(revision, style)
            yield "made by", text(revision.by)
            accepted = [f"by {text(item.by)} {_ACCEPTED[item.how]}" for item in revision.accepted]
            yield "accepted", ", ".join(accepted) or "not recorded"
    for flaky in commit.flaky:
        yield "flaky", f"{code(flaky.test)} failed {flaky.failures} of {flaky.attempts} times"
    for person in commit.approved_by:
        yield "approved", f"by {text(person)}"
    for review in commit.reviews:
        stage = f" at the stage {code(review.stage)}: {text(review.verdict)}" if review.stage else ""
        reason = f" ({text(review.reason)})" if review.reason else ""
        yield "reviewed", f"by {text(review.by)}{stage}{reason}"


def _setting(setting: ChangedSetting, style: _Style) -> str:
    key = style.code(setting.key)
    if setting.new is None:
        return f"{key} is no longer {style.code(setting.old or '')}"
    was = f" (was {style.code(setting.old)})" if setting.old else ""
    return f"{key} = {style.code(setting.new)}{was}"


def _revision(revision: ReportedRevision, style: _Style) -> str:
    covered = [
        style.names(revision.paths + revision.waived),
        f"{counted(revision.lost, 'test')} lost" if revision.lost else "",
        f"the suite is {style.code(revision.suite)}" if revision.suite else "",
    ]
    return f"{style.text(revision.reason)} ({'; '.join(filter(None, covered))})"
