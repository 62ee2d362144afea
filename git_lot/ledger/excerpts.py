"""What to show a person of a failed run."""

import re
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from git_lot.ledger.runs import Runs
from git_lot.rules.ids import TreeId
from git_lot.rules.judge import innermost_failures
from git_lot.rules.problems import Problem
from git_lot.rules.reports import Run
from git_lot.rules.results import GateResult
from git_lot.rules.stacks import split_stack

_LOG_BYTES, _LOG_LINES = 20_000, 30
_LIBRARY = r"(?:/site-packages/|/lib/python\d|<frozen |node_modules/|\bnode:)"
# A frame in a library. In Python's two forms, its source follows, further indented.
_LIBRARY_FRAME = rf"""(?mx) ^\ \ File\ "[^"\n]*{_LIBRARY}.*\n (?:\ {{4}}.*\n)*
    | ^\S*{_LIBRARY}\S*\ in\ .*\n (?:\ {{4}}.*\n)*
    | ^\ +at\ .*{_LIBRARY}.*\n"""
_PLACE = r"([^:\n]+:\d{1,9}): "
# The name and message of an exception; failing that, any line that speaks of an error.
_CAUSES = (
    r"(?m)(?:^|^E +|: )((?:\w+(?:\.|::))+[A-Z]\w+: .+|\w*(?:Error|Exception)(?: \[\w+\])?: .+)",
    r"(?im)^.*\b(?:error|fatal|panic|refused|not set|not found)\b.*",
)


class Excerpt(Struct, frozen=True):
    gate: GateResult
    test: str | None
    message: str
    frames: Sequence[str] = ()  # as in `rules/stacks.py`
    is_log: bool = False

    @property
    def cause(self) -> str:
        """Return the line of the message that says best what went wrong, if one does."""
        if self.test:
            return self.message.partition("\n")[0]
        lines = next(filter(None, (re.findall(pattern, self.message) for pattern in _CAUSES)), [""])
        return str(lines[-1]).strip()

    @property
    def likeness(self) -> tuple[str, ...]:
        """Return a key that is equal for failures of one cause: the same thing, said at the same place."""
        said = self.message if self.test else self.cause or self.message
        # What a library raises has one cause, whoever called it. Its assertions are each their caller's own.
        is_from_library = self.frames[:1] == [""] and re.match(r"(?!Assert)[\w.]+(Error|Exception): .", said)
        place = "" if is_from_library else next(filter(None, self.frames), "")
        return self.gate.name, place, re.sub(r"0x[0-9a-f]{6,}", "", said) or self.test or ""

    @property
    def tree(self) -> TreeId:
        return TreeId(self.gate.ran_tree or self.gate.tree)


def excerpts(runs: Runs, gates: Sequence[GateResult], problems: Sequence[Problem]) -> list[Excerpt]:
    """Return each failed gate's failing tests with their reasons, or else the end of its log."""
    blamed = {problem.gate for problem in problems}
    found = []
    for gate in gates:
        if gate.outcome == "fail" and gate.on != "base" and gate.name in blamed:
            stored = filter(None, map(runs.get, gate.run_keys))
            found += [item for run in stored if not run.succeeded for item in _of_run(runs, gate, run)]
    return found


def _of_run(runs: Runs, gate: GateResult, run: Run) -> list[Excerpt]:
    failures = [_of_failure(gate, case.id, case.detail) for case in innermost_failures(run)]
    failures += [_of_failure(gate, None, error) for error in (run.report.errors if run.report else ())]
    if not any(item.message for item in failures) and (end := end_of_log(runs, run.log)):
        return [Excerpt(gate, None, end, is_log=True)]
    return failures


def _of_failure(gate: GateResult, test: str | None, detail: str) -> Excerpt:
    message, frames = split_stack(detail)
    if place := re.match(_PLACE, message):
        return Excerpt(gate, test, message[place.end() :], frames or [place[1]])
    return Excerpt(gate, test, message, frames)


def end_of_log(runs: Runs, digest: str) -> str:
    """Return the last lines of a log, after a mark if it has more. The frames of libraries are folded."""
    with suppress(FileNotFoundError), runs.log(digest).open("rb") as log:
        start = log.seek(max(0, log.seek(0, 2) - _LOG_BYTES))
        text = re.sub(_LIBRARY_FRAME, "\0", log.read().decode(errors="replace").replace("\0", ""))
        lines = re.sub("\0+", _folded, text).strip("\n").splitlines()
        return "\n".join(["...", *lines[-_LOG_LINES:]] if start or lines[_LOG_LINES:] else lines)
    return ""


def _folded(frames: re.Match[str]) -> str:
    number = len(frames[0])
    return f"... {number} library frame{'s' * (number > 1)}\n"
