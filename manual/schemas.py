"""JSON Schemas for the contract and for `--json`, from the types themselves."""

import json
from importlib import import_module
from typing import Any

import msgspec

from git_lot.cli.words import COMMANDS
from git_lot.rules.contract import CONTRACT_PATH, CONTRACT_VERSION, Contract
from git_lot.rules.problems import Code
from git_lot.rules.results import Result
from git_lot.runners.ecosystems import runner_names
from manual.sources import COMMAND_TEXTS, CONTRACT_TEXT, NOTICE, SETTINGS_TEXT

Schema = dict[str, Any]


def contract_tables() -> dict[str, Schema]:
    _, tables = msgspec.json.schema_components([Contract])
    for name, table in tables.items():
        text = CONTRACT_TEXT.tables[name]
        table["description"] = text.about
        table["properties"] = {
            key: _without_null(rule) | {"description": text.keys[key]}
            for key, rule in table["properties"].items()
        }
    tables["Contract"]["properties"]["version"]["maximum"] = CONTRACT_VERSION
    tables["Gate"]["properties"]["runner"]["enum"] = [*sorted(runner_names()), "none"]
    return tables


def _without_null(rule: Schema) -> Schema:
    """TOML has no null: such a key is left out."""
    rule = {word: value for word, value in rule.items() if value is not None}
    kinds = [kind for kind in rule.pop("anyOf", ()) if kind != {"type": "null"}]
    if len(kinds) > 1:
        return rule | {"anyOf": kinds}
    return rule | kinds[0] if kinds else rule


def contract_schema() -> str:
    tables = contract_tables()
    return _document(CONTRACT_PATH, tables.pop("Contract") | {"$defs": tables})


def result_type(command: str) -> type[Result]:
    module = import_module(f"git_lot.cli.commands.{command}")
    kind: type[Result] = getattr(module, COMMAND_TEXTS[command].result)
    return kind


def output_schema() -> str:
    """Objects stay open, since a release may add fields."""
    kinds = [Result, *map(result_type, COMMANDS)]
    (common, *own), definitions = msgspec.json.schema_components(kinds)
    always_printed = _always_printed(msgspec.inspect.multi_type_info(kinds))
    for name, fields in always_printed.items():
        definitions[name]["required"] = fields
        for field in fields:
            definitions[name]["properties"][field].pop("default", None)
    for field, rule in definitions["Result"]["properties"].items():
        rule["description"] = SETTINGS_TEXT.fields[field]
    definitions["UsageError"] = common | {
        "description": "A command line that could not be parsed gives only the common fields.",
        "properties": {
            "verdict": {"const": Code.USAGE.verdict},
            "problems": {"minItems": 1, "items": {"properties": {"code": {"const": Code.USAGE}}}},
        },
    }
    for command, reference in zip(COMMANDS, own, strict=True):
        definitions[command] = {"anyOf": [reference, {"$ref": "#/$defs/UsageError"}]}
    return _document("The output of git lot COMMAND --json", common | {"$defs": definitions})


def _always_printed(roots: tuple[msgspec.inspect.Type, ...]) -> dict[str, list[str]]:
    """msgspec's `required` is for input. On output a default is printed too, unless the type omits it."""
    found: dict[str, list[str]] = {}
    pending: list[object] = list(roots)
    for item in pending:
        if isinstance(item, msgspec.inspect.StructType):
            if item.cls.__name__ in found:
                continue
            omits = item.cls.__struct_config__.omit_defaults
            found[item.cls.__name__] = [f.encode_name for f in item.fields if f.required or not omits]
        if isinstance(item, msgspec.Struct):
            pending += msgspec.structs.astuple(item)
        elif isinstance(item, tuple):
            pending += item
    return found


def _document(title: str, schema: Schema) -> str:
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "$comment": NOTICE, "title": title}
    # Sorted, so that the order of msgspec's own output does not show.
    body = json.loads(json.dumps(schema, sort_keys=True))
    return json.dumps(head | {word: body[word] for word in body if word not in head}, indent=2) + "\n"
