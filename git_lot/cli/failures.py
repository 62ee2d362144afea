"""Shows why gates failed: each cause once, with the project's own frames and their source lines."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import dropwhile, groupby

from msgspec.structs import replace

from git_lot.cli.output import Output, Piece, counted
from git_lot.commands.context import Context
from git_lot.ledger.excerpts import Excerpt, excerpts
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.results import Result

_MOST_CAUSES, _MOST_ROWS, _WIDTH = 3, 20, 300


def show_causes(context: Context, result: Result, out: Output) -> None:
    """Show the first few causes of failure, and leave the result with one problem to print for each cause.

    Those problems may quote a gate's output, which the ledger's verdicts and `--json` never do.
    """
    found = excerpts(context.ledger.runs, result.gates, result.problems)
    result.problems = list(_one_for_each_cause(result.problems, found))
    causes: dict[object, list[Excerpt]] = {}
    for excerpt in found:
        causes.setdefault(excerpt.likeness, []).append(excerpt)
    for alike in list(causes.values())[:_MOST_CAUSES]:
        first, others = alike[0], len({excerpt.test for excerpt in alike}) - 1
        heading = first.test or f"{'the end of the log of ' * first.is_log}'{first.gate.name}'"
        out.line()
        out.line((_cut(heading), "bold"), (f" and {others:,} more" if others else "", "dim"))
        for row in _stack_rows(context, first, result.base):
            out.line("    ", *row)
        for line in _lines_to_show(first, result.problems):
            out.line(_cut(f"    {line}".rstrip()))
    if len(causes) > _MOST_CAUSES:
        out.line(("\n... and " + counted(len(causes) - _MOST_CAUSES, "other failure"), "dim"))
    if found:
        out.line()


def _lines_to_show(excerpt: Excerpt, problems: Sequence[Problem]) -> list[str]:
    """Return the lines of the excerpt's message. A log's cause is left out if an error is about to say it."""
    lines, cause = excerpt.message.splitlines(), excerpt.cause
    is_said = excerpt.is_log and cause and any(item.message.endswith(cause) for item in problems)
    return [line for line in lines if not (is_said and line.rstrip().endswith(cause))]


def _cut(line: str) -> str:
    return line if len(line) <= _WIDTH else f"{line[:_WIDTH]}..."


def _one_for_each_cause(problems: Sequence[Problem], found: Sequence[Excerpt]) -> Iterator[Problem]:
    """Join the tests that fail alike. Name the cause of what is not simply a test that the work broke."""
    by_test = {(excerpt.gate.name, excerpt.test): excerpt for excerpt in reversed(found)}
    groups: dict[object, tuple[Excerpt | None, list[Problem]]] = {}
    is_of_one_tree = len({problem.commit for problem in problems}) == 1
    broken = {item.gate for item in problems if item.code is Code.TEST_FAILED and not item.fails_on_base}
    for problem in problems:
        if problem.code is Code.TESTS_INCOMPLETE and problem.gate in broken and is_of_one_tree:
            continue  # A crash ends the run too.
        is_of_run = problem.code in (Code.TEST_FAILED, Code.TESTS_INCOMPLETE) and is_of_one_tree
        excerpt = by_test.get((problem.gate or "", problem.test)) if is_of_run else None
        # The message says how the test ends on the base, which must be true of them all.
        wording = problem.message.replace(problem.test or "", "")
        groups.setdefault((excerpt.likeness, wording) if excerpt else problem, (excerpt, []))[1].append(
            problem
        )
    for excerpt, (first, *others) in groups.values():
        message = first.message + (f", like {counted(len(others), 'other test')}" if others else "")
        if excerpt and excerpt.cause and (first.test is None or (first.fails_on_base and others)):
            message += f": {_cut(excerpt.cause)}"
        yield replace(first, message=message)


def _stack_rows(context: Context, excerpt: Excerpt, base: CommitId | None) -> list[tuple[Piece, ...]]:
    """Return a row for each of the project's frames, outermost first, and for each stretch of other frames."""
    # The runner's own frames come before the test's. A recursion is shown once.
    frames = list(dropwhile(lambda frame: not frame, reversed(excerpt.frames)))
    frames = [frame for at, frame in enumerate(frames) if not frame or frame not in frames[at + 1 : at + 2]]
    repeats = {at for at, frame in enumerate(frames) if frame and frames.index(frame) < at}
    kinds = ["repeated" if at in repeats else frame or "library" for at, frame in enumerate(frames)]
    width = max(map(len, frames), default=0)
    rows: list[tuple[Piece, ...]] = []
    for kind, stretch in groupby(kinds):
        if kind in ("repeated", "library"):
            rows.append(((f"... {counted(len(list(stretch)), f'{kind} frame')}", "dim"),))
        else:
            code, is_changed = _source(context, kind, excerpt.tree, base)
            mark = ("   (changed)" if is_changed else "", "yellow")
            rows.append(((f"{kind:<{width}}", "cyan"), f"   {_cut(code)}".rstrip(), mark))
    half = _MOST_ROWS // 2
    return rows if len(rows) <= _MOST_ROWS else [*rows[:half], (("... more frames", "dim"),), *rows[-half:]]


def _source(context: Context, frame: str, tree: TreeId, base: CommitId | None) -> tuple[str, bool]:
    """Return the frame's line of source, and whether the base lacks that line."""
    objects, (path, _, number) = context.repo.objects, frame.rpartition(":")
    with suppress(LotError, IndexError):  # The gate made the file, or `git gc` has removed the tree.
        lines, at = (objects.tree(tree).read(path) or b"").splitlines(), int(number) - 1
        code = lines[at].decode(errors="replace").strip()
        before = (objects.tree(objects.tree_of(base)).read(path) or b"").splitlines() if base else lines
        kept = SequenceMatcher(None, before, lines).get_matching_blocks()
        return code, not any(block.b <= at < block.b + block.size for block in kept)
    return "", False
