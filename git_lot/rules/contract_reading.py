"""Reading a contract into its normal form."""

import posixpath
import re
import shlex
from collections.abc import Collection
from itertools import islice
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from git_lot.rules.contract import (
    CONTRACT_PATH,
    CONTRACT_VERSION,
    CommandLine,
    Contract,
    Gate,
    PlannedLot,
    Stage,
    is_settable,
    words_of,
)
from git_lot.rules.contract_faults import faults_in
from git_lot.rules.limits import CONTRACT_BYTES
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.toml import TooComplexError, parse_toml

T = TypeVar("T")

_MOST_FAULTS = 100  # that are reported at once
_LONGEST_QUOTATION = 500
_LONGEST_COMMAND = 20_000  # shlex takes time in the square of a word's length


def _invalid(key: str, message: str) -> Problem:
    hint = f'correct it; if the base has a contract: git lot revise -m "<why>" {CONTRACT_PATH}'
    where = f"'{_shortened(key)}' in {CONTRACT_PATH}" if key else CONTRACT_PATH
    return Problem(Code.CONTRACT_INVALID, f"{where}: {_shortened(message)}", hint, path=CONTRACT_PATH)


def _shortened(text: str) -> str:
    half = _LONGEST_QUOTATION // 2
    return text if len(text) <= _LONGEST_QUOTATION else f"{text[:half]}...{text[-half:]}"


def _convert(table: Any, kind: type[T], key: str) -> T:
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        message, _, where = str(error).partition(" - at `$")
        where = where.rstrip("`")
        # msgspec hides a table's name as `[...]`, so find the table at fault.
        if named := re.match(r"\.(gates|lots|flows)\[\.\.\.\]", where):
            section = named[1]
            for name, item in table[section].items():
                inner_key = _shortened(f"{key}.{section}.{name}".lstrip("."))
                if section == "flows" and isinstance(item, dict):
                    for stage, value in item.items():
                        _convert(value, Stage, f"{inner_key}.{stage}")
                else:
                    _convert(item, Gate if section == "gates" else PlannedLot, inner_key)
        message = message.replace("Object contains unknown field", "unknown key")
        message = message.replace("Object missing required field", "missing key").replace("`", "'")
        raise LotError(_invalid((key + where).lstrip("."), message[0].lower() + message[1:])) from None


def _table(content: bytes) -> dict[str, Any]:
    if len(content) > CONTRACT_BYTES:
        raise LotError(_invalid("", f"larger than the limit of {CONTRACT_BYTES:,} bytes"))
    try:
        return parse_toml(content)
    except UnicodeDecodeError:
        raise LotError(_invalid("", "not saved as UTF-8")) from None
    except TooComplexError as error:
        raise LotError(_invalid("", str(error))) from None
    except ValueError as error:
        odd = re.search(rb"\xc2\xa0|\xe2\x80[\x98\x99\x9c\x9d]|\r(?!\n)", content)
        cause = "; it holds no-break spaces, curly quotes or CR-only line ends" if odd else ""
        raise LotError(_invalid("", f"not valid TOML: {error}{cause}")) from None


def parse_contract(content: bytes, runners: Collection[str]) -> Contract:
    """Return the contract in its normal form. Raise LotError with the reasons why it can't be used."""
    table = _table(content)
    if isinstance(version := table.get("version"), int) and version > CONTRACT_VERSION:
        message = f"the contract has format {version}, and this release reads up to {CONTRACT_VERSION}"
        raise LotError.of(Code.NEWER_FORMAT, message, "upgrade git-lot", path=CONTRACT_PATH)
    contract = _convert(table, Contract, "")

    lots = {
        name: replace(lot, gates=_normal_gates(f"lots.{name}.gates", lot.gates, runners))
        for name, lot in contract.lots.items()
    }
    contract = replace(contract, gates=_normal_gates("gates", contract.gates, runners), lots=lots)
    faults = [_invalid(key, message) for key, message in islice(faults_in(contract), _MOST_FAULTS)]
    if faults:
        raise LotError(*faults)
    return contract


def salvage(content: bytes) -> Contract:
    """Return the target and the keys of an invalid contract, which still hold while it is being corrected."""
    try:
        table = parse_toml(content)
        return msgspec.convert({key: table[key] for key in ("target", "trust") if key in table}, Contract)
    except ValueError:
        return Contract()


def _normal_gates(key: str, gates: dict[str, Gate], runners: Collection[str]) -> dict[str, Gate]:
    normal = {}
    for name, gate in gates.items():
        try:
            normal[name] = normal_gate(gate, runners)
        except ValueError as error:
            raise LotError(_invalid(f"{key}.{name}", str(error))) from None
    return normal


def _command(command: str | tuple[str, ...], key: str) -> tuple[str, tuple[str, ...]]:
    """Return a command's (directory, words). Refuse shell syntax: as plain words it would run less than was meant."""
    directory = ""
    if isinstance(command, str):
        if len(command) > _LONGEST_COMMAND:
            raise ValueError(f"'{key}' is longer than {_LONGEST_COMMAND:,} characters; put it in a script")
        if found := re.match(r"""\s*cd\s+("[^"]*"|'[^']*'|[^\s&]+)\s*&&""", command):
            directory, command = shlex.split(found[1])[0], command[found.end() :]
        unquoted = re.sub(r"""\\.|"(?:\\.|[^"\\])*"|'[^']*'""", "", command.strip(), flags=re.DOTALL)
        if re.search(r"[^\S \t\r\n]", unquoted):
            raise ValueError(f"'{key}' holds a no-break or other unusual space; type a plain one")
        if re.search(r"[|&;<>`$\n]", unquoted):
            raise ValueError(f"'{key}' is never given to a shell; put shell syntax in a script and run that")
    try:
        words = words_of(command)
    except ValueError as error:
        raise ValueError(f"'{key}': {str(error).lower()}") from None
    variables, argv = CommandLine.of(words)
    if not argv or not argv[0] or any("\0" in word for word in words):
        raise ValueError(f"'{key}' names no command")
    if refused := [name for name in variables if key == "prepare" or not is_settable(name)]:
        raise ValueError(f"'{key}' can't set {refused[0]}; set it in a script and run that")
    return directory, words


def _inside(path: str, key: str) -> str:
    normal = posixpath.normpath(path)
    if posixpath.isabs(normal) or normal.partition("/")[0] == ".." or "\0" in normal:
        raise ValueError(f"'{key}' must lie inside the repository")
    return "" if normal == "." else normal


def normal_gate(gate: Gate, runners: Collection[str]) -> Gate:
    """Return the gate with its commands split into words, and a leading `cd` moved to `cwd`. Raises ValueError."""
    directory, words = _command(gate.run, "run")
    cwd = _inside(posixpath.join(gate.cwd, directory), "cwd")
    if gate.runner not in (None, "none", *runners):
        raise ValueError(f"'runner' must be one of: {', '.join(sorted(runners))}, none")
    if gate.report is not None:
        _inside(posixpath.join(cwd, gate.report), "report")
    elif gate.runner == "junit":
        raise ValueError("'report' must say where the JUnit files are written")
    if gate.runner == "none" and (gate.min_passed or gate.strict or gate.report):
        raise ValueError("'min_passed', 'strict' and 'report' need a 'runner' that reports tests")
    if bad := [name for name in gate.env if not re.fullmatch(r"[A-Za-z_]\w*", name)]:
        raise ValueError(f"'env' takes names of variables, not '{bad[0]}'")
    prepare = None if gate.prepare is None else _in_own_directory(gate.prepare, "prepare")
    builds = (gate.build,) if isinstance(gate.build, str) else gate.build
    build = tuple(_in_own_directory(command, "build") for command in builds)
    return replace(gate, run=words, cwd=cwd, prepare=prepare, build=build)


def _in_own_directory(command: str | tuple[str, ...], key: str) -> tuple[str, ...]:
    directory, words = _command(command, key)
    if directory:
        raise ValueError(f"'{key}' runs in the gate's own 'cwd'")
    return words
