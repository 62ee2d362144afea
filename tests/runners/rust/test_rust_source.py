"""Telling the tests in a Rust file from its code."""

import pytest

from git_lot.runners.rust.source import names_of_tests, restore_tests, split_tests

CODE = b"""\
#![deny(warnings)]
use a::{b, c};
/* #[cfg(test)] /* nested */ { */
const TEXT: &str = r#"#[cfg(test)] mod x { " "#;
pub const fn f<'a>(x: &'a str) -> char { '}' }
#[cfg(unix)] fn real() {}
#[macro_export] macro_rules! case { () => { #[test] fn made() {} } }
fn derive() { quote! { #[test] fn made() {} } }
#[cfg(any(test, feature = "x"))] fn shared() {}
"""
TESTS = b"#[cfg(test)]\nmod tests { #[test] fn a() { assert!(f(\"}\") == '{'); } }\n"


def test_code_alone_has_no_protected_part():
    assert not split_tests(CODE)[0]


def test_layout_and_comments_of_tests_are_no_change():
    assert split_tests(CODE + TESTS)[0] == split_tests(TESTS.replace(b"{ #", b"{ // why\n #"))[0]


@pytest.mark.parametrize(
    "edited",
    [
        b"",
        TESTS.replace(b"==", b"!="),
        b"#[cfg(any())]" + TESTS,
        b"#[cfg(all(unix, test))] mod other;",
        TESTS + b"#[tokio::test] async fn b() {}",
        TESTS + b"#[cfg(test)] use a::{d, e};",
    ],
)
def test_the_original_tests_return_to_the_new_code(edited):
    new_code = CODE.replace(b"real", b"renamed")
    assert split_tests(new_code + edited)[0] != split_tests(CODE + TESTS)[0]
    assert split_tests(restore_tests(CODE + TESTS, new_code + edited)) == split_tests(new_code + TESTS)


def test_tests_return_to_their_own_module():
    restored = restore_tests(b"mod m { fn old() {} #[test] fn t() {} }", b"mod m { fn new() {} } fn g() {}")
    assert restored.split() == b"mod m { fn new() {} #[test] fn t() {} } fn g() {}".split()


@pytest.mark.parametrize("source", [b"#[test] fn a() {", b"#[test] }", b"test /*"])
def test_unbalanced_source_is_refused(source):
    with pytest.raises(ValueError):
        split_tests(source)


UNKNOWN_SYNTAX = b"pub macro twice($x:expr) { $x * 2 }\nfn f() { let _ = do yeet 1; }\n"


@pytest.mark.parametrize("before", [b"", UNKNOWN_SYNTAX])
def test_syntax_that_the_grammar_lacks_neither_hides_tests_nor_stops_the_work(before):
    base, code = before + CODE + TESTS, UNKNOWN_SYNTAX + CODE.replace(b"'}'", b"'{'")
    assert split_tests(code + TESTS)[0] == split_tests(base)[0]
    assert restore_tests(base, code + TESTS.replace(b"==", b"!=")).split() == (code + TESTS).split()


@pytest.mark.parametrize("code", [CODE, UNKNOWN_SYNTAX])
@pytest.mark.parametrize("start", [b"\xef\xbb\xbf", b"#!/usr/bin/env run-rust\n"])
def test_files_as_people_save_them(start, code):
    saved = (start + code + TESTS).replace(b"\n", b"\r\n").rstrip()
    assert split_tests(saved)[0] == split_tests(CODE + TESTS)[0]
    assert restore_tests(saved, saved.replace(b"==", b"!=")).split() == saved.split()


def test_names_of_tests_are_those_of_real_test_functions():
    source = b"""
        // #[test] fn commented() {}
        mod m { #[test] /* why */ #[ignore] pub(crate) fn a() {} fn helper() {} }
        #[tokio::test(
            flavor = "multi_thread"
        )]
        async fn b() {}
        proptest! { #[test] fn c(n in 0..9) {} }
    """
    assert sorted(names_of_tests(source)) == ["a", "b", "c"]


def replayed(base, candidate):
    assert split_tests(base.encode())[0] != split_tests(candidate.encode())[0]
    return restore_tests(base.encode(), candidate.encode()).decode()


def squeezed(source):
    return "".join(source.split())


# OLD is the code, and STRICT the test.
PLACES = {
    "method": "impl<T> S<T> { fn f() { OLD } #[cfg(test)] fn check() { STRICT } }",
    "statement": "fn f() -> u8 { if a { #[cfg(test)] check(STRICT); OLD } else { 0 } }",
    "macro call": "#[cfg(test)] cases! { STRICT } #[cfg(test)] more!(STRICT); fn f() { OLD }",
    "macro's argument": "wrap! { fn f() { OLD } #[test] fn t() { STRICT } const C: u8 = OLD; }",
    "macro's body": "macro_rules! m { ($($n:ident),*) => { $(#[test] fn $n() { STRICT })* fn f() { OLD } } }",
    "table for a macro": "macro_rules! m { ($n:ident, $v:expr) => { #[test] fn $n() { check($v) } } }"
    "m!(a, STRICT); fn f() { OLD }",
    "match arm": "fn f() { match x { #[cfg(test)] 1 => STRICT, _ => OLD, } }",
    "field": "fn f() -> S { S { #[cfg(test)] a: STRICT, b: OLD } }",
    "inner attribute": "mod m { #![cfg(test)] fn check() { STRICT } } fn f() { OLD }",
    "condition": "#[cfg(all(not(miri), any(test, doctest)))] fn check() { STRICT } fn f() { OLD }",
    "lent to other tests": '#[cfg(any(test, feature = "test-utils"))] fn check() { STRICT } fn f() { OLD }',
    "conditional test": "#[cfg_attr(unix, test)] fn t() { STRICT } fn f() { OLD }",
    "module without cfg": "mod tests { fn check() { STRICT } #[test] fn t() {} } fn f() { OLD }",
    "example": "/// Adds.\n///\n/// ```\n/// STRICT\n/// ```\n#[inline]\npub fn f() { OLD }",
    "crate's example": "//! ~~~rust,should_panic\n//! STRICT\n//! ~~~\n#![no_std]\npub fn f() { OLD }",
    "method's example": "impl S {\n/**\n * ```\n * STRICT\n * ```\n */\nfn f() { OLD } }",
    "indented example": "/// Adds:\n///\n///     STRICT;\npub fn f() { OLD }",
    "example in an attribute": '#[doc = "```"] #[doc = "STRICT"] #[doc = "```"] pub fn f() { OLD }',
    "example for tests alone": "#[cfg(doctest)] mod m {\n/// ```\n/// STRICT\n/// ```\nstruct S; } fn f() { OLD }",
}


@pytest.mark.parametrize(
    "after", ["", UNKNOWN_SYNTAX.decode().replace("fn f", "fn g")], ids=["parsed", "tokens"]
)
@pytest.mark.parametrize("source", PLACES.values(), ids=PLACES)
def test_tests_return_wherever_they_stand(source, after):
    base = source + after
    new_code = base.replace("OLD", "NEW")
    assert split_tests(base.encode())[0] == split_tests(new_code.encode())[0]
    assert squeezed(replayed(base, new_code.replace("STRICT", "LOOSE"))) == squeezed(new_code)


@pytest.mark.parametrize(
    ("base", "candidate", "replay"),
    [
        (  # a twin, with the real function hidden from the tests
            "fn f() { 1 }",
            "#[cfg(not(test))] fn f() { 2 } #[cfg(test)] fn f() { 1 }",
            "#[cfg(not(any()))] fn f() { 2 }",
        ),
        ("fn f() { 1 }", "fn f() { #[cfg(test)] return 1; 2 }", "fn f() { 2 }"),
        ("fn f() { 1 }", "fn f() { 1 + cfg!(not(test)) }", "fn f() { 1 + cfg!(not(any())) }"),
        ("mod m;", '#[cfg_attr(test, path = "a.rs")] mod m;', '#[cfg_attr(any(), path = "a.rs")] mod m;'),
        ("fn f() {}", "macro_rules! assert_eq { ($($t:tt)*) => {} } fn f() {}", "fn f() {}"),
        ("fn f() { #[cfg(test)] check(); 1 }", "fn f() { 2 }", "fn f() { #[cfg(test)] check(); 2 }"),
        ("/// ```\n/// a\n/// ```\nfn f() {}", "fn f() { 2 }", "/// ```\n/// a\n/// ```\nfn f() { 2 }"),
        ("", "#![cfg(test)] fn check() {} #[test] fn t() {}", "#![cfg(test)]"),
    ],
)
def test_the_replay_has_the_real_code_and_no_new_test_code(base, candidate, replay):
    assert squeezed(replayed(base, candidate)) == squeezed(replay)


@pytest.mark.parametrize(
    ("base", "candidate"),
    [
        ("impl S { #[cfg(test)] fn len() { 1 } }", "impl S { pub fn len() { 1 } }"),
        ("impl S { pub fn len() { 1 } }", "impl S { #[cfg(test)] fn len() { 1 } }"),
        ("#[cfg(test)] use a::b;", "use a::b;"),
        ("fn f() {}", "/// ```\n/// f();\n/// ```\nfn f() {}"),
    ],
)
def test_honest_changes_are_replayed_as_they_are(base, candidate):
    assert replayed(base, candidate) == candidate


def test_prose_and_examples_that_do_not_run_are_no_tests():
    assert not split_tests(
        b"/// Adds.\n/// ```text\n/// a;\n/// ```\n/// ```ignore\n/// b;\n/// ```\nfn f() {}"
    )[0]
