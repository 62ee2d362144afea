"""What can be wrong with a contract whose types are right. Each fault is (key, what is wrong)."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from graphlib import CycleError, TopologicalSorter

from git_lot.rules.contract import FLOW_ENDS, Contract, Gate, PlannedLot, Stage
from git_lot.rules.patterns import matches

Faults = Iterator[tuple[str, str]]

# A pattern becomes a regular expression, which is slow to compile and backtracks at each `*`.
_MOST_PATTERNS = 10_000  # in one list
_MOST_STARS = 12
_MOST_STARS_IN_A_NAME = 5
_MOST_COMPILING = 200_000  # in characters


def is_name(name: str) -> bool:
    """Return True if a gate, lot or stage may be called this. Names go into refs, trailers and directory names."""
    return (
        bool(re.fullmatch(r"\w[\w.-]{0,99}", name)) and ".." not in name and not name.endswith((".", ".lock"))
    )


def faults_in(contract: Contract) -> Faults:
    # Names come first, since the key of every other fault is made of them.
    if any(_name_faults(contract)):
        yield from _name_faults(contract)
        return
    yield from _pattern_faults(contract)
    yield from _gate_faults("gates", contract.gates, {})
    yield from _lot_faults(contract)
    for name, stages in contract.flows.items():
        yield from _flow_faults(f"flows.{name}", stages)
    for key, keys in (("approvers", contract.approvers), ("verifiers", contract.verifiers)):
        if not all(re.fullmatch(r"(ssh|ecdsa|sk)-\S+ [\w+/=]+( [^\r\n]*)?", item) for item in keys):
            yield f"trust.{key}", "expected SSH public keys, as in a .pub file"


def _gate_tables(contract: Contract) -> Iterator[tuple[str, dict[str, Gate]]]:
    yield "gates", contract.gates
    for name, lot in contract.lots.items():
        yield f"lots.{name}.gates", lot.gates


def _name_faults(contract: Contract) -> Faults:
    tables: list[tuple[str, Collection[str]]] = [("lots", contract.lots), *_gate_tables(contract)]
    for key, names in tables:
        for name in names:
            if not is_name(name):
                yield f"{key}.{name}", "a name is up to 100 letters, digits, '_', '-' and '.'"
    for flow, stages in contract.flows.items():
        if len(flow) > 100:
            yield f"flows.{flow}", "a name is up to 100 characters"
        for name in stages:
            if name in FLOW_ENDS or not is_name(name):
                yield f"flows.{flow}.{name}", "this can't be the name of a stage"


def _pattern_lists(contract: Contract) -> Iterator[tuple[str, tuple[str, ...]]]:
    for key in ("frozen", "tests", "borrow", "monorepo"):
        yield key, getattr(contract, key)
    for key, gates in _gate_tables(contract):
        for name, gate in gates.items():
            yield f"{key}.{name}.inputs", gate.inputs
    for name, lot in contract.lots.items():
        yield f"lots.{name}.scope", lot.scope
    for flow, stages in contract.flows.items():
        for name, stage in stages.items():
            yield f"flows.{flow}.{name}.scope", stage.scope


def _pattern_faults(contract: Contract) -> Faults:
    lists = list(_pattern_lists(contract))
    if sum(map(_cost_to_check, {pattern for _, patterns in lists for pattern in patterns})) > _MOST_COMPILING:
        yield "", "too many of its patterns hold '[', '!' or a backslash"
        return
    for key, patterns in lists:
        if len(patterns) > _MOST_PATTERNS:
            yield key, f"more than {_MOST_PATTERNS:,} patterns"
            continue
        for pattern in patterns:
            if fault := _pattern_fault(pattern):
                yield key, f"'{pattern}' {fault}"


def _cost_to_check(pattern: str) -> int:
    """Return the cost of compiling a pattern to check it; zero if it is sure to compile."""
    if not re.search(r"[\[!\\]", pattern):
        return 0
    # `re` walks through every character of a range.
    wide_ranges = re.findall(r"-\\?[^\0-\xff]", pattern)
    return len(pattern) + 1000 * len(wide_ranges)


def _pattern_fault(pattern: str) -> str:
    # Git would take each of these and silently match nothing.
    if re.search(r"^\.\.?/|^[#\s]|[^\S ]$|^/?\.?$|\\[A-Za-z0-9]|[\0\n]", pattern):
        return "can match no path; write it as in .gitignore, such as 'ci/' or '/a/b.sh'"
    stars = [name.count("*") for name in pattern.split("/")]
    if sum(stars) > _MOST_STARS or max(stars) > _MOST_STARS_IN_A_NAME:
        return f"has too many '*': at most {_MOST_STARS}, and {_MOST_STARS_IN_A_NAME} between two slashes"
    try:
        if _cost_to_check(pattern):
            matches((pattern,), "probe")
    except (ValueError, re.error):
        return "is not a gitignore-style pattern"
    return ""


def _gate_faults(key: str, gates: dict[str, Gate], shared: dict[str, Gate]) -> Faults:
    yield from _graph_faults(key, "after", {name: gate.after for name, gate in gates.items()}, shared)
    for name in gates:
        if name in shared:
            yield f"{key}.{name}", "a top-level gate has the same name"


def _lot_faults(contract: Contract) -> Faults:
    yield from _graph_faults("lots", "needs", {name: lot.needs for name, lot in contract.lots.items()}, ())
    always_covered = _covered(contract.gates)
    for name, lot in contract.lots.items():
        key = f"lots.{name}"
        yield from _gate_faults(f"{key}.gates", lot.gates, contract.gates)
        if lot.flow is not None and lot.flow not in contract.flows:
            yield f"{key}.flow", f"there is no flow '{lot.flow}'"
        yield from _requirement_faults(f"{key}.requirements", lot, always_covered)


def _covered(gates: dict[str, Gate]) -> set[str]:
    return {requirement for gate in gates.values() for requirement in gate.covers}


def _requirement_faults(key: str, lot: PlannedLot, always_covered: set[str]) -> Faults:
    covered = _covered(lot.gates)
    for requirement, count in Counter(lot.requirements).items():
        if requirement not in covered and requirement not in always_covered:
            yield key, f"no gate of this lot covers '{requirement}'"
        if count > 1:
            yield key, f"'{requirement}' is listed twice"


def _graph_faults(key: str, edge: str, graph: dict[str, tuple[str, ...]], known: Collection[str]) -> Faults:
    for name, others in graph.items():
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
        for edge, to in _edges(stage).items():
            if to not in stages and to not in FLOW_ENDS:
                yield f"{key}.{name}.{edge}", f"there is no stage '{to}'"
    if "done" not in _reachable(stages):
        yield key, "no path leads from its first stage to 'done'"


def _edges(stage: Stage) -> dict[str, str]:
    edges = {"pass": stage.on_pass, "fail": stage.fail, "error": stage.error}
    return {edge: to for edge, to in edges.items() if to is not None}


def _reachable(stages: dict[str, Stage]) -> set[str]:
    """Return the stages and ends that can be reached from the first stage."""
    reached: set[str] = set()
    pending = list(stages)[:1]
    while pending:
        name = pending.pop()
        if name not in reached and name in stages:
            pending += _edges(stages[name]).values()
        reached.add(name)
    return reached
