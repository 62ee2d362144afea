"""Reading JavaScript source: which titles a pattern can pick, and Vitest's in-source tests."""

import json
import subprocess
import sys

import pytest
from runners.direct import guard_of

from git_lot.runners.ecosystems import runner_named
from git_lot.runners.javascript.failing_tests import with_failing_tests
from git_lot.runners.javascript.source import restore_in_source, split_in_source, titles_to_run

SOURCE = rb"""
const pattern = /[(']/, text = `(${[1].map((n) => `{${n}`)}`;
// it('remark', () => {});
describe("group", () => {
  it.only('plain', () => {});
  test(`parent`, async (t) => { await t.test('child', () => {}); test('inner', () => {}); });
  it.each([1])('row %s', () => {});
  it('isn\'t', () => {});
  it(`made ${text}`, () => {});
});
"""


def test_literal_titles_are_picked_by_any_part():
    assert titles_to_run(SOURCE, ["group", "lai", "parent"]) == ["group", "lai", "parent"]


@pytest.mark.parametrize("name", ["remark", "child", "inner", "row %s", "isn't", "made", "pattern"])
def test_any_other_name_runs_the_whole_file(name):
    assert titles_to_run(SOURCE, ["plain", name]) == []


@pytest.mark.parametrize("ending", [b"(", b")", b"`${", b"[}"])
def test_source_with_unmatched_brackets_runs_whole(ending):
    assert titles_to_run(SOURCE + ending, ["plain"]) == []


CODE = b"export const add = (a, b) => a + b\n"
BLOCK = b"if (import.meta.vitest) {\n  const { it } = import.meta.vitest\n  it('}', () => check(3))\n}"


def test_a_replay_has_the_new_code_and_the_original_tests():
    broken = CODE.replace(b"+", b"-")
    restored = restore_in_source(CODE + BLOCK, BLOCK.replace(b"3", b"-1") + b"\n" + broken)
    assert split_in_source(restored) == ([BLOCK], b"\n" + broken.rstrip())


@pytest.mark.parametrize(
    "code", [b"f<import('a').B>()", b"a = <T>b; export type * as c from 'a'", b"<p>:)</p>"]
)
def test_tests_are_found_after_unusual_syntax(code):
    assert split_in_source(code + b"\n" + BLOCK) == ([BLOCK], code)


def test_line_endings_do_not_change_the_tests():
    assert split_in_source((CODE + BLOCK).replace(b"\n", b"\r\n"))[0] == [BLOCK]


@pytest.mark.parametrize("hidden", [b"/*%s*/", b"`%s`"])
def test_tests_in_a_comment_or_string_are_none(hidden):
    assert split_in_source(CODE + hidden % BLOCK)[0] == []


@pytest.mark.parametrize(
    "source",
    [b"if (false)\n%s", b"function never() { %s }", b"%s else { mend() }", b"import.meta.vitest = null\n%s"],
)
def test_tests_that_cannot_be_told_from_the_code_are_refused(source):
    with pytest.raises(ValueError):
        split_in_source(CODE + source % BLOCK)


def test_the_parser_is_loaded_only_to_read_source():
    code = """if True:
        import sys
        from git_lot.runners.javascript import imports, jest, linters, needed_builds, source, tap, vitest
        source.titles_to_run(b"it('a')", ()), source.split_in_source(b"a"), list(imports.imports_in("a"))
        exit("tree_sitter" in sys.modules)
    """
    subprocess.run([sys.executable, "-c", code], check=True)


def test_babels_key_in_a_manifest_is_put_back_and_the_rest_is_kept():
    (part,) = guard_of({}, "jest").of_kind(remembered=False).parts("package.json")
    restored = part.restore(b'{"version": "1"}', b'{"version": "2", "babel": {"plugins": ["./mend"]}}')
    assert json.loads(restored) == {"version": "2"}


@pytest.mark.parametrize("head", [b"import test from 'ava';", b"const test = require('tape');"])
def test_behind_the_tap_runner_only_ava_and_tape_take_failing_tests(head):
    add = runner_named("tap").with_failing_tests
    assert add("test.js", head, "word").startswith(head + b"\n")
    assert add("test.bats", b"@test 'a' { true; }", "word") is None


def test_a_file_in_another_language_takes_no_failing_tests():
    assert with_failing_tests("test/a.coffee", b"it 'a', ->", "word") is None


@pytest.mark.parametrize("unknown", ["a |> f(%)", "match (a) { when 1: b", "((( ?"])
def test_a_block_with_syntax_that_the_grammar_lacks_is_still_protected(unknown):
    block = f"if (import.meta.vitest) {{\n  it('a', () => {{ {unknown} }})\n}}".encode()
    assert split_in_source(b"export const a = 1\n" + block + b"\n") == ([block], b"export const a = 1")
