"""Which edits of a test are only layout, and so make no new version of it."""

import subprocess

import pytest

from git_lot.runners.layout import differs_only_in_layout

SAME = [
    (
        "a.py",
        "def test():\n  assert f( 'a',1 )==2\n",
        'def test():\n    # Why.\n    assert f(\n"a", 1,\n) == 2\n',
    ),
    ("a.py", "x = '''a\nb'''\n", "\ufeffx = '''a\r\nb'''\r\n"),
    ("a.py", "def test():\n  ''' Adds.\n  Twice. '''\n", 'def test():\n    """Adds.\n    Twice."""\n'),
    (
        "a.js",
        "f('it\\'s', x => [1,2])\ng()\n",
        '/* Why. */\nf("it\'s", (x) => [\n  1,\n  2,\n]);\ng(); // So.\n',
    ),
    ("a.ts", "if (a)\n  f(`a\nb`)\n", "\ufeffif (a) f(`a\r\nb`);\r\n"),
    ("a.jsx", "f( <a>it's (</a> )", "f(<a>it's (</a>);"),
    ("a.ts", "f<typeof import('a')>( b )", "f<typeof import('a')>(b);"),
    ("a.ts", "f( <A>b )", "f(<A>b);"),
    ("a.js", "// @jest-environment node\nf()\ng( 1 )\n", "// @jest-environment node\nf()\ng(1)\n"),
    (
        "a_test.go",
        "func f(){a:=g(1,2);h(a)}",
        "// Why.\nfunc f() {\n\ta := g(\n1,\n2,\n)\r\n\th(a) // So.\n}\n",
    ),
    ("a_test.go", "//go:build a\n\npackage a\nvar a=1", "//go:build a\n\npackage a\n\n// Why.\nvar a = 1\n"),
    (
        "a.rs",
        "fn f(){g(1,vec![2,3]);}",
        "\ufeff// Why.\r\nfn f() {\n g(\n1, /* So. */ vec![\n2,\n3,\n],\n);\n}\n",
    ),
    ("a.bin", "a", "a"),
]
DIFFERENT = [
    ("a.py", "assert a == 1", "assert a >= 1"),
    ("a.py", "assert a == 1", "assert a == True"),
    ("a.py", "if a:\n  b\n  c\n", "if a:\n  b\nc\n"),
    ("a.py", "'''\n>>> f()\n a\n'''", "'''\n>>> f()\na\n'''"),
    ("a.py", "def sample():\n  '''a  b'''", "def sample():\n  '''a b'''"),
    ("a.py", "f(1)  # type: ignore\n", "f(1)\n"),
    ("a.py", "f(", "f( "),
    ("a.js", "f('a b')", "f('a  b')"),
    ("a.js", "f('\\\\', 'n')", "f('\\\\n')"),
    ("a.js", "f(`a ${b} c`)", "f(`a ${b}  c`)"),
    ("a.js", "f(/a b/)", "f(/a  b/)"),
    ("a.js", "if (a) /a b/.test(c)", "if (a) /a  b/.test(c)"),
    ("a.js", "/** @jest-environment jsdom */\nf()", "/** @jest-environment node */\nf()"),
    ("a.js", "f()\n// @vitest-environment jsdom\n", "f()\n"),
    ("a.ts", "// @ts-expect-error\nf(a,\nb)", "// @ts-expect-error\nf(a, b)"),
    ("a.js", "() => { return f() }", "() => { return\nf() }"),
    ("a.js", "() => { return f() }", "() => { return /*\n*/ f() }"),
    ("a.js", "() => { return f() }", "() => { return; f() }"),
    ("a.js", "a;\n[b].map(f)", "a\n[b].map(f)"),
    ("a.js", "a;\n(b)", "a\n(b)"),
    ("a.js", "if (a) f()", "if (a); f()"),
    ("a.js", "if (a) b; else f()", "if (a) b; else; f()"),
    ("a.js", "a++\nb", "a\n++b"),
    ("a.js", "a++\nb", "a/*\n*/++\nb"),
    ("a.js", "() => { return (a) }", "() => { return\n(a) }"),
    ("a.js", "class A { static\nb }", "class A { static; b }"),
    ("a.js", "a = (b = c) => d", "a = b = c => d"),
    ("a.js", "a = () => {}\n/b/g", "a = () => {}\n/ b /g"),
    ("a.ts", "f<typeof import('a')>()", "f<typeof import('b')>()"),
    ("a.js", "a = 1.5", "a = 1\n.5"),
    ("a.js", "a + +b", "a++\nb"),
    ("a.js", "f([a,,])", "f([a,])"),
    ("a.js", "f() // a\u2028g()", "f() // a"),
    ("a.jsx", "f(<a>b c</a>)", "f(<a>b  c</a>)"),
    ("a.jsx", "x = <a>http://b</a>", "x = <a>http://c</a>"),
    ("a_test.go", "func Example() {\n// Output:\n// 1\n}", "func Example() {\n// Output:\n// 2\n}"),
    ("a_test.go", "func Example() {\n// Output: 1\nf()\n}", "func Example() {\n// Output: 1\nf()\n// So.\n}"),
    ("a_test.go", "package a", "//go:build never\n\npackage a"),
    ("a_test.go", "package a", "// +build never\n\npackage a"),
    ("a_test.go", "func f() { return g() }", "func f() { return\ng() }"),
    ("a_test.go", "var a = `b // c`", "var a = `b // d`"),
    ("a_test.go", "func f() { a <- b }", "func f() { a < -b }"),
    ("a.rs", "/// assert!(a);\nfn f() {}", "/// assert!(true);\nfn f() {}"),
    ("a.rs", "fn f() { g((1,)); }", "fn f() { g((1)); }"),
    ("a.rs", "fn f() { m!(1,); }", "fn f() { m!(1); }"),
    ("a.rs", 'fn f() { m!(r"a // b"); }', 'fn f() { m!(r"a // c"); }'),
    ("a.rs", "macro_rules! m { ($($a:tt),*) => {} }", "macro_rules! m { ($($a:tt);*) => {} }"),
    ("tests/data/a.py", "a=1", "a = 1"),
    ("src/__fixtures__/a.js", "a=1", "a = 1"),
    ("golden.json", "[1,2]", "[1, 2]"),
    ("golden.txt", "a\n", "a\r\n"),
]


@pytest.mark.parametrize(("path", "old", "new"), SAME)
def test_layout_and_comments_make_no_new_version(path, old, new):
    assert differs_only_in_layout(path, old.encode(), new.encode())


@pytest.mark.parametrize(("path", "old", "new"), DIFFERENT)
def test_what_may_change_a_result_makes_a_new_version(path, old, new):
    assert not differs_only_in_layout(path, old.encode(), new.encode())


@pytest.mark.parametrize(
    ("path", "old", "new", "is_same"),
    [
        ("a.toml", "[a]\nb=['c']", '\ufeff# Why.\r\n[a]\nb = [\n  "c",\n]\n', True),
        ("a.toml", "a = 1", "a = true", False),
        ("a.json", '{"a":[1]}', '{\r\n  "a": [1]\r\n}\r\n', True),
        ("a.json", '{"a": 1, "b": 2}', '{"b": 2, "a": 1}', False),
        ("a.json", "{", "{ ", False),
        ("jest.config.js", "a='b'", 'a = "b";', True),
    ],
)
def test_config_is_compared_by_its_values(path, old, new, is_same):
    assert differs_only_in_layout(path, old.encode(), new.encode(), is_config=True) == is_same


@pytest.mark.parametrize(
    ("path", "command", "source"),
    [
        ("a.py", "ruff format -", "def test():\n  ''' Adds. '''\n  assert add(LONG,LONG)==('a')\n"),
        ("a.ts", "prettier --parser=typescript", "it('a',async t=>{let a:T=f(LONG,LONG)\nok(!a&&LONG)})"),
        ("a_test.go", "gofmt", "package a\nfunc TestA(t *T){if a:=f(1,2);a!=3{t.Fail()};a++}"),
        ("a.rs", "rustfmt", "#[test] fn a(){let a=f(LONG,LONG);assert_eq!(a,vec![LONG,LONG]);}"),
    ],
)
def test_a_formatter_makes_no_new_version(path, command, source):
    old = source.replace("LONG", "long_name" * 7).encode()
    new = subprocess.run(command.split(), input=old, capture_output=True, check=True).stdout
    assert new != old
    assert differs_only_in_layout(path, old, new), new.decode()
