"""Reading a contract into its normal form."""

import posixpath
import re
import shlex
from collections.abc import Collection
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from git_lot.rules.contract import (
    CONTRACT_PATH,
    CONTRACT_VERSION,
    Contract,
    Gate,
    PlannedLot,
    Stage,
    words_of,
)
from git_lot.rules.contract_faults import faults_in
from git_lot.rules.limits import CONTRACT_BYTES
from git_lot.rules.problems import Code, LotError, Problem

T = TypeVar("T")


def _invalid(key: str, message: str) -> Problem:
    hint = f'correct it, then accept the correction: git lot revise -m "<why>" {CONTRACT_PATH}'
    where = f"'{key}' in {CONTRACT_PATH}" if key else CONTRACT_PATH
    return Problem(Code.CONTRACT_INVALID, f"{where}: {message}", hint, path=CONTRACT_PATH)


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
                if section == "flows" and isinstance(item, dict):
                    for stage, value in item.items():
                        _convert(value, Stage, f"flows.{name}.{stage}")
                else:
                    inner = Gate if section == "gates" else PlannedLot
                    _convert(item, inner, f"{key}.{section}.{name}".lstrip("."))
        message = message.replace("Object contains unknown field", "unknown key")
        message = message.replace("Object missing required field", "missing key").replace("`", "'")
        raise LotError(_invalid((key + where).lstrip("."), message[0].lower() + message[1:])) from None


def parse_contract(content: bytes, runners: Collection[str]) -> Contract:
    """The contract in its normal form, or every reason why it can't be used."""
    import tomllib

    if len(content) > CONTRACT_BYTES:
        raise LotError(_invalid("", f"larger than the limit of {CONTRACT_BYTES:,} bytes"))
    try:
        table = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise LotError(_invalid("", "not saved as UTF-8")) from None
    except (ValueError, RecursionError) as error:
        odd = re.search(rb"\xc2\xa0|\xe2\x80[\x98\x99\x9c\x9d]|\r(?!\n)", content)
        cause = "; it holds no-break spaces, curly quotes or CR-only line ends" if odd else ""
        raise LotError(_invalid("", f"not valid TOML: {error}{cause}")) from None
    if isinstance(version := table.get("version"), int) and version > CONTRACT_VERSION:
        message = f"the contract has format {version}, and this release reads up to {CONTRACT_VERSION}"
        raise LotError.of(Code.NEWER_FORMAT, message, "upgrade git-lot", path=CONTRACT_PATH)
    contract = _convert(table, Contract, "")

    lots = {
        name: replace(lot, gates=_normal_gates(f"lots.{name}.gates", lot.gates, runners))
        for name, lot in contract.lots.items()
    }
    contract = replace(contract, gates=_normal_gates("gates", contract.gates, runners), lots=lots)
    if faults := [_invalid(key, message) for key, message in faults_in(contract)]:
        raise LotError(*faults)
    return contract


def salvage(content: bytes) -> Contract:
    """The target and the keys of an invalid contract, which still hold while it is being corrected."""
    import tomllib

    try:
        table = tomllib.loads(content.decode("utf-8-sig"))
        return msgspec.convert({key: table[key] for key in ("target", "trust") if key in table}, Contract)
    except (ValueError, RecursionError):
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
    """(directory, argv). Shell syntax is refused, since as plain words it would run less than was meant."""
    directory = ""
    if isinstance(command, str):
        if found := re.match(r"""\s*cd\s+("[^"]*"|'[^']*'|[^\s&]+)\s*&&""", command):
            directory, command = shlex.split(found[1])[0], command[found.end() :]
        unquoted = re.sub(r"""\\.|"(?:\\.|[^"\\])*"|'[^']*'""", "", command.strip(), flags=re.DOTALL)
        if re.search(r"[^\S \t\r\n]", unquoted):
            raise ValueError(f"'{key}' holds a no-break or other unusual space; type a plain one")
        if re.search(r"[|&;<>`$\n]|^\w+=", unquoted):
            raise ValueError(f"'{key}' is never given to a shell; put shell syntax in a script and run that")
    try:
        argv = words_of(command)
    except ValueError as error:
        raise ValueError(f"'{key}': {str(error).lower()}") from None
    if not argv or not argv[0] or any("\0" in word for word in argv):
        raise ValueError(f"'{key}' names no command")
    return directory, argv


def _inside(path: str, key: str) -> str:
    normal = posixpath.normpath(path)
    if posixpath.isabs(normal) or normal.partition("/")[0] == ".." or "\0" in normal:
        raise ValueError(f"'{key}' must lie inside the repository")
    return "" if normal == "." else normal


def normal_gate(gate: Gate, runners: Collection[str]) -> Gate:
    """The gate with its commands split into words, and a leading `cd` moved to `cwd`. Raises ValueError."""
    directory, argv = _command(gate.run, "run")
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
    prepare = None
    if gate.prepare is not None:
        directory, prepare = _command(gate.prepare, "prepare")
        if directory:
            raise ValueError("'prepare' runs in the gate's own 'cwd'")
    return replace(gate, run=argv, cwd=cwd, prepare=prepare)
