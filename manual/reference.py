"""The reference text on the contract, the settings and the problem codes."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from git_lot.cli.output import USAGE_EXIT
from git_lot.rules import limits
from git_lot.rules.problems import Code
from manual.document import Block, Heading, Listing, Table
from manual.parsing import blocks_of
from manual.schemas import contract_tables
from manual.sources import CONTRACT_TEXT, PROBLEM_TEXTS, SETTINGS_TEXT

_EXITS = {1: "a gate or test failed", 2: "usage", 3: "a rule forbids it", 4: "it could not be carried out"}


def terms(header: str, texts: Mapping[str, str]) -> Table:
    return Table((header, "Meaning"), [(f"`{name}`", text) for name, text in texts.items()])


def contract_keys() -> Iterator[Block]:
    tables = contract_tables()
    for name, text in CONTRACT_TEXT.tables.items():
        rows = [
            (f"`{key}`", _shape(rule, key in tables[name]["required"]), rule["description"])
            for key, rule in tables[name]["properties"].items()
        ]
        yield from (Heading(text.title, is_minor=True), text.about, Table(("Key", "Value", "Meaning"), rows))


def _shape(rule: dict[str, Any], is_required: bool) -> str:
    default = rule.get("default")
    if is_required:
        return f"{_kind(rule)}; required"
    if default in (None, "", (), [], {}):
        return _kind(rule)
    written = json.dumps(default) if isinstance(default, bool | str) else f"{default:_.0f}"
    return f"{_kind(rule)}; default `{written}`"


def _kind(rule: dict[str, Any]) -> str:
    if "anyOf" in rule:
        return " or ".join(map(_kind, rule["anyOf"]))
    if "enum" in rule:
        return "one of " + ", ".join(f"`{choice}`" for choice in rule["enum"])
    kind: str = rule.get("type", "object")
    return {"array": "list", "object": "table"}.get(kind, kind)


def contract_programs() -> list[Block]:
    return [Heading("Programs"), *blocks_of(CONTRACT_TEXT.programs)]


def settings() -> list[Block]:
    return [
        Heading("Configuration"),
        "These keys of git config belong to a machine or a clone, and are no part of the contract.",
        terms("Key", SETTINGS_TEXT.config),
        Heading("Environment"),
        terms("Variable", SETTINGS_TEXT.environment),
    ]


_CONTRACT_LIMITS = (
    "A contract is also `contract-invalid` with more than 250,000 keys and values, 32 parts in a key, 1,000 "
    "characters in a bare key or number, 20,000 in a command, 10,000 patterns in a list, 12 `*` in a pattern "
    "or 5 between its slashes, or 200,000 characters of patterns that use `[`, `!` or a backslash."
)


def size_limits() -> list[Block]:
    rows = [(f"{getattr(limits, name) / 1e6:g} MB", text) for name, text in SETTINGS_TEXT.limits.items()]
    return [
        Heading("Limits"),
        "Larger input is refused.",
        Table(("At most", "Input"), rows),
        _CONTRACT_LIMITS,
    ]


def exit_status(code: Code) -> int:
    return USAGE_EXIT if code is Code.USAGE else code.verdict.exit_code


def problem_codes(*, is_minor: bool) -> Iterator[Block]:
    for status, meaning in _EXITS.items():
        codes = [code for code in Code if exit_status(code) == status]
        yield Heading(f"Exit {status}: {meaning}", is_minor)
        yield f"The verdict is `{codes[0].verdict}`."
        yield Table(("Code", "Cause", "Way out"), [(f"`{code}`", *PROBLEM_TEXTS[code]) for code in codes])


def contract_document() -> list[Block]:
    return [
        *blocks_of(CONTRACT_TEXT.introduction),
        Listing(CONTRACT_TEXT.example, "toml"),
        "[`contract.schema.json`](../schemas/contract.schema.json) has each key's range, and lets an editor check "
        "the file. Your own machine's settings are in [git config](commands.md#configuration).",
        Heading("Keys"),
        *contract_keys(),
        *contract_programs(),
        *size_limits(),
    ]


def problems_document() -> list[Block]:
    return [
        "Every failure has a code. It ends the `error:` line, in brackets, and is `problems[].code` with "
        "`--json`. Codes are stable, and messages are not. With several problems, the highest exit status "
        "wins, except that a usage error is always 2.",
        "[`output.schema.json`](../schemas/output.schema.json) describes `--json`. Its root has the fields "
        "that all commands share; `#/$defs/verify`, `#/$defs/land` and so on have all of one command's.",
        *problem_codes(is_minor=False),
    ]
