"""Finding the new lines that silence a check, or that ask whether they are under test."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from git_lot.repo.objects import Objects
from git_lot.rules.judge import NAMED_AT_MOST
from git_lot.rules.results import Suppression
from git_lot.rules.trees import Change

_SILENCES = r"""
    (?:\#|//|/\*|<!--|^\*) .{0,80}? (?<![\w-]) (?P<suppression>
        (?i:noqa|no[ ]?cover|nosec|nosonar|nosemgrep)\b | pragma:\ ?no\ branch | :nocov:
      | (?:type|pyright|ty|pyrefly):\ ?ignore | pyre-(?:ignore|fixme) | mypy:\ ?(?:ignore|disable)-[\w-]+
      | (?:pylint|rubocop|ruff|revive|tslint|phpcs|swiftlint):\ ?(?:disable|ignore|todo) | shellcheck\ disable
      | (?:eslint|oxlint|stylelint)-disable[\w-]* | (?:biome|deno-lint|prettier)-ignore | fmt:\ ?(?:off|skip)
      | @ts-(?:ignore|nocheck|expect-error) | (?:istanbul|c8|v8)\ ignore | node:coverage\ (?:ignore|disable)
      | (?i:nolint)\w* | lint:(?:file-)?ignore | LCOV_EXCL_\w+
      | @phpstan-ignore | @psalm-suppress | @codeCoverageIgnore )
  | (?P<attribute> \#!?\[(?:allow|expect)(?=\() | @Suppress(?:Warnings)?(?=\()
      | \#\ ?pragma\ \w+\ diagnostic\ ignored )
"""
_ASKS = r"""
    PYTEST_(?:CURRENT_TEST|VERSION|XDIST_WORKER) | JEST_WORKER_ID | NODE_TEST_CONTEXT | PHPUNIT_COMPOSER_INSTALL
  | ["'](?:_?pytest|unittest|test)["']\ (?:not\ )?in\ (?:sys\.)?(?:modules|argv)
  | modules(?:\.get\(|\[)["'](?:_?pytest|unittest)["'][])]
  | \bVITEST\w* | typeof\ (?:jest|vi|describe)\b
  | (?:\b[A-Z_]*ENV|\bMODE)["'\])]*\ ?[!=]==?\ ?["']test(?:ing)?["']
  | ["']test["']\ ?[!=]==?\ ?process\.env\.\w+
  | \btesting\.Testing\(\) | Lookup\("test\.\w+"\) | cfg!\((?:not\()?test\)+ | cfg\(not\(test\)\)
  | \benv\.test\? | defined\?\((?:RSpec|Minitest)\) | runningUnitTests\(\) | environment\(["']testing["']\)
"""
_NO_CODE = (".md", ".rst", ".txt", ".json", ".lock", ".map", ".min.js", ".snap", ".svg", ".csv")
_FILES, _FILE_BYTES = 2000, 1_000_000  # More than that is imported or generated code.
_COMPARED = 20  # removed lines, with each added one


class _Marked(NamedTuple):
    """A line that has a mark, cut in two where that begins."""

    found: Suppression
    code: str
    mark: str


def new_suppressions(
    objects: Objects,
    changes: Sequence[Change],
    is_test: Callable[[str], object],
    known: Mapping[str, bytes] = {},
) -> list[Suppression]:
    """Return the marks on the lines that the changes add. One that was moved, or whose line was edited, is not new.

    `known` has the content of blobs that were read already.
    """
    changes = [change for change in changes if not change.path.endswith(_NO_CODE)][:_FILES]
    oids = {entry.oid for _, *ends in changes for entry in ends if entry}
    blobs = {oid: known[oid] for oid in oids if oid in known}
    blobs |= objects.read_all(oids - blobs.keys(), _FILE_BYTES)
    added: list[_Marked] = []
    removed: list[_Marked] = []
    for path, *ends in changes:
        old, new = (_lines(blobs.get(entry.oid, b"") if entry else b"") for entry in ends)
        added += _marked(path, new, old)
        removed += _marked(path, old, new)
    if not added:
        return []
    added, removed = _not_moved(added, removed), _not_moved(removed, added)
    before = defaultdict(list)
    for line in removed:
        before[line.found.path, line.mark].append(line.code)
    found = [line.found for line in added if not _take_alike(line.code, before[line.found.path, line.mark])]
    return [item for item in found if item.kind == "suppression" or not is_test(item.path)][:NAMED_AT_MOST]


def _lines(content: bytes) -> list[bytes]:
    return [] if b"\0" in content else [line.strip() for line in content.splitlines()]


def _marked(path: str, lines: list[bytes], others: list[bytes]) -> Iterator[_Marked]:
    """Yield the marked lines that `others` lacks."""
    unused = Counter(others)
    for number, line in enumerate(lines, 1):
        if unused[line]:
            unused[line] -= 1
            continue
        text = line.decode(errors="replace")
        if match := re.search(_ASKS, text, re.VERBOSE):
            found = Suppression(path, number, "under-test", match[0])
            yield _Marked(found, text[: match.start()], text[match.start() :])
        if match := re.search(_SILENCES, text, re.VERBOSE):
            found = Suppression(path, number, "suppression", match["suppression"] or match["attribute"])
            yield _Marked(found, text[: match.start()], text[match.start() :])


def _not_moved(lines: list[_Marked], others: list[_Marked]) -> list[_Marked]:
    """Return the lines that `others` lacks, in whatever file."""
    unused, kept = Counter((line.code, line.mark) for line in others), []
    for line in lines:
        unused[line.code, line.mark] -= 1
        if unused[line.code, line.mark] < 0:
            kept.append(line)
    return kept


def _take_alike(code: str, earlier: list[str]) -> bool:
    """Remove an earlier line that shares half its words with this one, and return True if there was one."""
    words = set(re.findall(r"\w+", code))
    for other in earlier[:_COMPARED]:
        old_words = set(re.findall(r"\w+", other))
        if 2 * len(words & old_words) >= len(words | old_words):
            earlier.remove(other)
            return True
    return False
