import tomllib

import pytest

from git_lot.rules.toml import TooComplexError, parse_toml

DEEP = ".".join("a" * 33)
# Each ends in a way that a careless scanner would take for the start of a string.
STRINGS = [
    '"\\""',
    '"\\\\"',
    "'\\'",
    "'\"'",
    '"\'"',
    '"#"',
    '""',
    '"""a""""',
    '"""\\""""',
    '"""a\\\n"" """',
    "'''a'''''",
    "'''\n\"\"\"\\'''",
]


def test_a_byte_order_mark_and_crlf_are_read():
    assert parse_toml(b'\xef\xbb\xbf[a]\r\nb = "c"\r\n') == {"a": {"b": "c"}}


@pytest.mark.parametrize(
    "text",
    [
        f"{DEEP} = 1",
        f"[{DEEP}]",
        f"[[{DEEP}]]",
        f"a = {{{DEEP} = 1}}",
        " . ".join(['"=,"'] * 33) + " = 1",
        f"# '''\n{DEEP} = 1\n# '''",
        *(f"a = {{b = {string}, {DEEP} = {string}}}" for string in STRINGS),
    ],
)
def test_a_deep_key_is_found_wherever_it_stands(text):
    assert tomllib.loads(text)
    with pytest.raises(TooComplexError, match="more than 32 parts"):
        parse_toml(text.encode())


@pytest.mark.parametrize(
    "text",
    [
        f"{DEEP[2:]} = 1.5",
        f"'{DEEP}' = 1 # {DEEP}",
        f"a = {[0.5] * 100}",
        f'a = """\n{DEEP} = 1\n{"b" * 2000}"""',
        *(f"a = [{string}, '{DEEP}', \"{DEEP}\"]" for string in STRINGS),
    ],
)
def test_strings_comments_and_numbers_are_not_keys(text):
    assert parse_toml(text.encode()) == tomllib.loads(text)


@pytest.mark.parametrize(
    "data", [b"a = ", b"\xff", b"a = " + b"[" * 5000], ids=["syntax", "encoding", "nesting"]
)
def test_every_failure_is_a_value_error(data):
    with pytest.raises(ValueError):
        parse_toml(data)
