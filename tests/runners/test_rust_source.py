"""Telling the tests in a Rust file from its code."""

import pytest

from git_lot.runners.rust_source import names_of_tests, restore_tests, split_tests

CODE = b"""\
#![deny(warnings)]
use a::{b, c};
/* #[cfg(test)] /* nested */ { */
const TEXT: &str = r#"#[cfg(test)] mod x { " "#;
pub const fn f<'a>(x: &'a str) -> char { '}' }
#[cfg(not(test))] fn real() {}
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
