"""What can be wrong with a contract whose types are right. Each fault is (key, what is wrong)."""

import re
from collections.abc import Collection, Iterator
from graphlib import CycleError, TopologicalSorter

from git_lot.rules.contract import FLOW_ENDS, Contract, Gate, PlannedLot, Stage
from git_lot.rules.patterns import matches


def is_name(name: str) -> bool:
    """Names go into refs, trailers and directory names."""
    return (
        bool(re.fullmatch(r"\w[\w.-]{0,99}", name)) and ".." not in name and not name.endswith((".", ".lock"))
    )


Faults = Iterator[tuple[str, str]]


def faults_in(contract: Contract) -> Faults:
    for key in ("frozen", "tests", "borrow"):
        yield from _pattern_faults(key, getattr(contract, key))
    yield from _gate_faults("gates", contract.gates, {})
    yield from _graph_faults("lots", "needs", {name: lot.needs for name, lot in contract.lots.items()}, ())
    for name, lot in contract.lots.items():
        yield from _lot_faults(f"lots.{name}", lot, contract)
    for name, stages in contract.flows.items():
        yield from _flow_faults(f"flows.{name}", stages)
    for key, keys in (("approvers", contract.approvers), ("verifiers", contract.verifiers)):
        if not all(re.fullmatch(r"(ssh|ecdsa|sk)-\S+ [\w+/=]+( [^\r\n]*)?", item) for item in keys):
            yield f"trust.{key}", "expected SSH public keys, as in a .pub file"


def _lot_faults(key: str, lot: PlannedLot, contract: Contract) -> Faults:
    yield from _pattern_faults(f"{key}.scope", lot.scope)
    yield from _gate_faults(f"{key}.gates", lot.gates, contract.gates)
    if lot.flow is not None and lot.flow not in contract.flows:
        yield f"{key}.flow", f"there is no flow '{lot.flow}'"
    covered = {item for gate in (contract.gates | lot.gates).values() for item in gate.covers}
    for index, requirement in enumerate(lot.requirements):
        if requirement not in covered:
            yield f"{key}.requirements", f"no gate of this lot covers '{requirement}'"
        if requirement in lot.requirements[:index]:
            yield f"{key}.requirements", f"'{requirement}' is listed twice"


def _pattern_faults(key: str, patterns: tuple[str, ...]) -> Faults:
    for pattern in patterns:
        # Git would take each of these and silently match nothing.
        if re.search(r"^\.\.?/|^[#\s]|[^\S ]$|^/?\.?$|\\[A-Za-z0-9]|[\0\n]", pattern):
            yield key, f"'{pattern}' can match no path; write it as in .gitignore, such as 'ci/' or '/a/b.sh'"
            continue
        try:
            matches((pattern,), "probe")
        except (ValueError, re.error):
            yield key, f"'{pattern}' is not a gitignore-style pattern"


def _gate_faults(key: str, gates: dict[str, Gate], shared: dict[str, Gate]) -> Faults:
    yield from _graph_faults(key, "after", {name: gate.after for name, gate in gates.items()}, shared)
    for name, gate in gates.items():
        yield from _pattern_faults(f"{key}.{name}.inputs", gate.inputs)
        if name in shared:
            yield f"{key}.{name}", "a top-level gate has the same name"


def _graph_faults(key: str, edge: str, graph: dict[str, tuple[str, ...]], known: Collection[str]) -> Faults:
    for name, others in graph.items():
        if not is_name(name):
            yield f"{key}.{name}", "a name is up to 100 letters, digits, '_', '-' and '.'"
        for other in others:
            if other not in graph and other not in known:
                yield f"{key}.{name}.{edge}", f"there is no '{other}'"
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = error.args[1]
        yield f"{key}.{cycle[0]}.{edge}", f"a cycle: {' -> '.join(reversed(cycle))}"


def _flow_faults(key: str, stages: dict[str, Stage]) -> Faults:
    for name, stage in stages.items():
        if name in FLOW_ENDS or not is_name(name):
            yield f"{key}.{name}", "this can't be the name of a stage"
        yield from _pattern_faults(f"{key}.{name}.scope", stage.scope)
        for edge, to in (("pass", stage.on_pass), ("fail", stage.fail), ("error", stage.error)):
            if to is not None and to not in stages and to not in FLOW_ENDS:
                yield f"{key}.{name}.{edge}", f"there is no stage '{to}'"
    reached = list(stages)[:1]
    for name in reached:
        if name in stages:
            edges = {stages[name].on_pass, stages[name].fail or name, stages[name].error}
            reached += edges - set(reached)
    if "done" not in reached:
        yield key, "no path leads from its first stage to 'done'"
