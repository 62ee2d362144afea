"""Adding tests that must fail to a JavaScript test file, to check its harness."""

import re

from git_lot.runners.javascript.imports import imports_in
from git_lot.runners.javascript.source import names_for_a_test
from git_lot.runners.javascript.syntax import parse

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


def _is_module(path: str, source: bytes) -> bool:
    if path.endswith((".cjs", ".mjs")):
        return path.endswith(".mjs")
    statements = {node.type for node in parse(source).children}
    return bool(statements & {"import_statement", "export_statement"}) or b"require(" not in source


def _declaring(source: bytes, word: str, fallback: str) -> list[str]:
    """Return lines that bind `gitLotTest` to the file's own name for a test, and fail once by each other name."""
    first, *others = names_for_a_test(source) or ["it"]
    lines = [f'const gitLotTest = typeof {first} === "function" ? {first} : {fallback};']
    for name in others:
        test = f'{name}("{word} {name}", () => {{ {FAILING["throw"]}; }});'
        lines.append(f'if (typeof {name} === "function") {test}')
    return lines


def with_failing_tests(
    path: str, content: bytes, word: str, module: str = "", assertions: str = ""
) -> bytes | None:
    """Add tests that use the file's own `it`, `expect` and `assert`, which is what a harness would replace.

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
    """Add failing tests to a file that imports ava or tape. Return None for any other."""
    imported = (name for name, _ in imports_in(content.decode(errors="replace")))
    module = next((name for name in imported if name in ("ava", "tape")), None)
    if not module:
        return None
    loading = (
        "import gitLotTest from {!r};" if _is_module(path, content) else "const gitLotTest = require({!r});"
    )
    lines = [loading.format(module)]
    # ava's TAP names tests, and tape's names assertions.
    ending = " t.end();" if module == "tape" else ""
    for call in FAILING_WITH_CONTEXT:
        title = f"'{word} {call.partition('(')[0]}'"
        lines.append(f"gitLotTest({title}, (t) => {{ t.{call.format(title)};{ending} }});")
    return _appended(content, lines)


def _appended(content: bytes, lines: list[str]) -> bytes:
    return content + b"\n;\n" + "".join(f"// @ts-ignore\n{line}\n" for line in lines).encode()
