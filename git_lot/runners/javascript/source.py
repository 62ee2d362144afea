"""Tests in JavaScript and TypeScript source: their titles, Vitest's in-source blocks, and adding some that fail."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

TOKEN = (
    rb"(?s)(?P<comment>//[^\n]*|/\*.*?\*/)"
    rb"""|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
    rb"|[\w$\x80-\xff]+|=>|\S"
)
TEMPLATE_PART = rb"(?s)[`}](?:[^`\\$]|\\.|\$(?!\{))*+(?:`|\$\{)"
REGEX = rb"/(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*+\])++/"
# After these a slash begins a regular expression. Not after `<`, which is how JSX ends an element.
BEFORE_REGEX = frozenset(b"( , = : [ ! & | ? { ; => return typeof case".split())
CLOSERS = {b"(": b")", b"[": b"]", b"{": b"}"}
TEST_CALLS, SUITE_CALLS = (b"it", b"test", b"specify"), (b"describe", b"suite", b"context")
MODIFIERS = (b"only", b"skip", b"todo", b"concurrent", b"sequential", b"failing", b"fails")
IN_SOURCE = b"if ( import . meta . vitest ) {".split()

# Each fails whatever its names are bound to: a name that is unbound, or lacks the method, throws.
FAILING = {
    "throw": 'throw new Error("must fail")',
    "reject": 'return Promise.reject(new Error("must fail"))',
    "toBe": "expect(1).toBe(2)",
    "not": "expect(1).not.toBe(1)",
    "toEqual": "expect([1]).toEqual([2])",
    "toStrictEqual": "expect([1]).toStrictEqual([2])",
    "toMatchObject": "expect({ a: 1 }).toMatchObject({ a: 2 })",
    "toBeTruthy": "expect(0).toBeTruthy()",
    "toContain": "expect([1]).toContain(2)",
    "toThrow": "expect(() => {}).toThrow()",
    "to.equal": "expect(1).to.equal(2)",
    "to.eql": "expect([1]).to.eql([2])",
    "should": "(1).should.equal(2)",
    "assert": "assert(false)",
    "assert.ok": "assert.ok(false)",
    "assert.equal": "assert.equal(1, 2)",
    "assert.strictEqual": "assert.strictEqual(1, 2)",
    "assert.deepEqual": "assert.deepEqual([1], [2])",
    "assert.deepStrictEqual": "assert.deepStrictEqual([1], [2])",
    "assert.throws": "assert.throws(() => {})",
}
# Methods that both ava and tape have; the last argument is a message.
FAILING_WITH_CONTEXT = ("fail({})", "true(false, {})", "is(1, 2, {})", "deepEqual([1], [2], {})")


class Token(NamedTuple):
    text: bytes
    start: int
    end: int
    opener: int | None  # the index of the innermost bracket that is open; for a closing one, of its partner


def _match_at(source: bytes, found: re.Match[bytes], previous: bytes, innermost: bytes) -> re.Match[bytes]:
    """The template text or regular expression that this token begins, or else the token itself."""
    if found[0] == b"`" or (found[0] == b"}" and innermost.endswith(b"${")):
        return re.compile(TEMPLATE_PART).match(source, found.start()) or found
    if found[0] == b"/" and previous in BEFORE_REGEX:
        return re.compile(REGEX).match(source, found.start()) or found
    return found


def tokens_of(source: bytes) -> list[Token]:
    """Raises ValueError if the brackets don't match, as the text in JSX can bring about."""
    tokens: list[Token] = []
    opened: list[int] = []
    pattern, at = re.compile(TOKEN), 0
    while found := pattern.search(source, at):
        at = found.end()
        if found["comment"]:
            continue
        innermost = tokens[opened[-1]].text if opened else b""
        found = _match_at(source, found, tokens[-1].text if tokens else b";", innermost)
        text, at = found[0], found.end()
        tokens.append(Token(text, found.start(), at, opened[-1] if opened else None))
        if text[:1] in b")]}":
            if not opened or text[:1] != CLOSERS[innermost[-1:]]:
                raise ValueError("brackets do not match")
            opened.pop()
        if text[-1:] in CLOSERS:
            opened.append(len(tokens) - 1)
    if opened:
        raise ValueError("a bracket is never closed")
    return tokens


def _callee(tokens: list[Token], bracket: int) -> bytes:
    """The name that is called at this bracket: `it` for `it.only(`, and `.test` for `t.test(`."""
    if tokens[bracket].text != b"(":
        return b""
    words = [b"", b"", *(token.text for token in tokens[max(bracket - 8, 0) : bracket])]
    while words[-1] in MODIFIERS and words[-2] == b".":
        del words[-2:]
    return b"." + words[-1] if words[-2] == b"." else words[-1]


def _is_inside_test(tokens: list[Token], index: int) -> bool:
    bracket = tokens[index].opener
    while bracket is not None and _callee(tokens, bracket) not in TEST_CALLS:
        bracket = tokens[bracket].opener
    return bracket is not None


def _declarations(source: bytes) -> Iterator[tuple[bytes, bytes, bool]]:
    """(callee, title, whether a pattern can pick it) for each test or suite whose title begins with a literal."""
    try:
        tokens = tokens_of(source)
    except ValueError:
        return
    for index, title in enumerate(tokens[1:]):
        callee = _callee(tokens, index) if title.text[:1] in b"\"'`" else b""
        if callee.lstrip(b".") in TEST_CALLS + SUITE_CALLS:
            # A subtest runs only if its parent does.
            is_own = not callee.startswith(b".") and not _is_inside_test(tokens, index)
            yield callee, title.text[1:-1], is_own and not re.search(rb"\\|\$$", title.text[1:-1])


def titles_to_run(source: bytes, names: Sequence[str]) -> list[str]:
    """The names, if a pattern of them picks every test that they stand for; else none, for the whole file."""
    declared = list(_declarations(source)) if names else []
    for name in names:
        matching = [can_pick for _, title, can_pick in declared if name.encode(errors="replace") in title]
        if not matching or not all(matching):
            return []
    return list(names)


def _in_source_blocks(source: bytes) -> list[tuple[int, int]]:
    """The spans of the `if (import.meta.vitest) {...}` statements at the top level."""
    tokens = tokens_of(source)
    words = [token.text for token in tokens]
    closers = {token.opener: index for index, token in enumerate(tokens) if token.text == b"}"}
    spans, end = [], 0
    for index in range(len(tokens)):
        if index < end or words[index : index + 5] != IN_SOURCE[2:7]:
            continue
        start = index - 2
        if words[start : index + 7] != IN_SOURCE or tokens[start].opener is not None:
            raise ValueError("import.meta.vitest is used outside a plain `if`")
        end = closers[index + 6] + 1
        if _is_conditional(tokens, start) or words[end : end + 1] == [b"else"]:
            raise ValueError("the tests are one branch of a larger statement")
        spans.append((tokens[start].start, tokens[end - 1].end))
    return spans


def _is_conditional(tokens: list[Token], index: int) -> bool:
    """Whether the statement that starts here is the body of another."""
    if index == 0:
        return False
    previous = tokens[index - 1]
    if previous.text == b")" and previous.opener is not None:
        return _callee(tokens, previous.opener) in (b"if", b"for", b"while", b"await")
    return previous.text in (b"else", b"do")


def split_in_source(source: bytes) -> tuple[list[bytes], bytes]:
    """(Vitest's in-source test blocks, the rest)."""
    blocks, rest, at = [], b"", 0
    for start, end in _in_source_blocks(source) if b"vitest" in source else ():
        blocks.append(source[start:end].replace(b"\r\n", b"\n"))
        rest, at = rest + source[at:start], end
    return blocks, (rest + source[at:]).rstrip()


def restore_in_source(base: bytes, candidate: bytes) -> bytes:
    (original, _), (current, code) = split_in_source(base), split_in_source(candidate)
    return candidate if original == current else b"\n".join((code, *original, b""))


def _is_module(path: str, source: bytes) -> bool:
    if re.search(r"\.[cm]js$", path):
        return path.endswith(".mjs")
    has_statement = re.search(rb"""(?m)^(?:\xef\xbb\xbf)?(?:import\s*[\w{*"']|export\s)""", source)
    return bool(has_statement) or b"require(" not in source


def _declaring(source: bytes, word: str, fallback: str) -> list[str]:
    """Binds `gitLotTest` to the file's own name for a test, and declares one failing test by each other."""
    own = sorted({callee.decode() for callee, _, _ in _declarations(source) if callee in TEST_CALLS})
    first, *others = own or ["it"]
    lines = [f'const gitLotTest = typeof {first} === "function" ? {first} : {fallback};']
    for name in others:
        test = f'{name}("{word} {name}", () => {{ {FAILING["throw"]}; }});'
        lines.append(f'if (typeof {name} === "function") {test}')
    return lines


def with_failing_tests(
    path: str, content: bytes, word: str, module: str = "", assertions: str = ""
) -> bytes | None:
    """Adds tests that use the file's own `it`, `expect` and `assert`, which is what a harness would replace.

    `module` exports `test`, for a file whose own name for it can't be told. `assertions` is a module like
    node:assert, to be tried too. Without `module`, the file's own name or the global `test` must do.
    """
    if not re.search(r"\.([cm]?[jt]s|[jt]sx)$", path):
        return None
    lines, failing, fallback = [], dict(FAILING), "test"
    is_module = module == "vitest" or _is_module(path, content)  # Vitest can't be required
    loading = "import * as {} from {!r};" if is_module else "const {} = require({!r});"
    if module:
        lines.append(loading.format("gitLotRunner", module))
        fallback = "gitLotRunner.test"
    if assertions:
        lines.append(loading.format("gitLotAssert", assertions))
        methods = {name: code for name, code in FAILING.items() if name.startswith("assert.")}
        failing |= {f"node {name}": code.replace("assert", "gitLotAssert") for name, code in methods.items()}
    lines += _declaring(content, word, fallback)
    # Declared by a usual name, so that `titles_to_run` finds them.
    tests = [f"test('{word} {name}', () => {{ {code}; }});" for name, code in failing.items()]
    lines += ["{ const test = gitLotTest;", *tests, "}"]
    return _appended(content, lines)


def with_failing_tap_tests(path: str, content: bytes, word: str) -> bytes | None:
    """As `with_failing_tests`, for a file that imports ava or tape."""
    found = re.search(rb"""(?:from|require\()\s*["'](ava|tape)["']""", content)
    if not found:
        return None
    module = found[1].decode()
    is_module = _is_module(path, content)
    lines = [
        f"import gitLotTest from '{module}';" if is_module else f"const gitLotTest = require('{module}');"
    ]
    # ava's TAP names tests, and tape's names assertions.
    ending = " t.end();" if module == "tape" else ""
    for call in FAILING_WITH_CONTEXT:
        title = f"'{word} {call.partition('(')[0]}'"
        lines.append(f"gitLotTest({title}, (t) => {{ t.{call.format(title)};{ending} }});")
    return _appended(content, lines)


def _appended(content: bytes, lines: list[str]) -> bytes:
    return content + b"\n;\n" + "".join(f"// @ts-ignore\n{line}\n" for line in lines).encode()
