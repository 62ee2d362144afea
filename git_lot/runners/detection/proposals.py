"""Gates for a first contract, from the project's Makefile, package scripts, tox, nox and pre-commit."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from git_lot.rules.contract import CommandLine, Gate
from git_lot.rules.trees import Tree
from git_lot.runners.detection import checks
from git_lot.runners.detection.checks import Words
from git_lot.runners.detection.own_variables import own_variables
from git_lot.runners.detection.suites import free_name
from git_lot.runners.detection.whole_suite import runs_whole_suite
from git_lot.runners.gate_commands import GateCommands
from git_lot.runners.javascript.packages import node_manager
from git_lot.runners.javascript.wrappers import scripts_of
from git_lot.runners.manifests import is_file, join, text
from git_lot.runners.runner import Call
from git_lot.runners.steps import Step, is_spelled_out, settable_variables, steps_of
from git_lot.runners.wrappers.make import MAKEFILES, make_targets
from git_lot.runners.wrappers.pre_commit import CONFIGS, commit_hooks

TEST_TARGETS = ("test", "tests", "check")
# A target with one of the first words is a check, whatever it runs; with one of the next, if its tools are.
SURELY_CHECKS = (
    r"(?i)\b(es|py|style)?lint|type-?check|\b(check|types|typing|mypy|pyright|flake8|vet|clippy)\b"
)
MAYBE_CHECKS = (
    r"(?i)\b(format|fmt|style|prettier|black|isort|ruff|biome|tsc|type|qa|quality|checks|validate)\b"
)
NO_CHECKS = (
    r"(?i)fix|watch|staged|write|update|install|deploy|release|publish|docker|clean|build|generate|links?\b"
    r"|\b(gen|dev|serve|deps|outdated|env|db|commit\w*)\b|^(pre|post)(?!ttier)"
)
HOOKS = ("pre-commit", "run", "--all-files")
HOOK_RUNNERS = ("pre-commit", "pre_commit", "prek")
_FILES = "git-lot-files"  # stands for the files that pre-commit adds to a hook's command

Check = tuple[str, str]  # what is checked, and where
# Given a gate's name and the gate, returns why it can't be used; an empty text if it can.
FaultFinder = Callable[[str, Gate], str]


class Proposal(NamedTuple):
    name: str
    gate: Gate
    fault: str = ""  # why it is only offered, and not in force


class _Candidate(NamedTuple):
    name: str
    gate: Gate
    checks: frozenset[Check]


def _checks_in(steps: Iterable[Step]) -> frozenset[Check]:
    leaves = (step.call for step in steps if not (step.is_wrapper or step.runner))
    return frozenset(checks.check_of(call) for call in leaves if call.program not in checks.BYSTANDERS)


def _has_only_local_hooks(tree: Tree) -> bool:
    source = "\n".join(text(tree, name) for name in CONFIGS)
    repositories = set(re.findall(r"""\brepo(?::| =)\s*["']?([^\s"',]+)""", source))
    languages = set(re.findall(r"""\blanguage(?::| =)\s*["']?(\w+)""", source))
    return repositories <= {"local", "meta"} and languages <= {"system", "script", "pygrep", "fail"}


def _is_fit(tree: Tree, steps: list[Step]) -> bool:
    """Return True if a target only looks at the project. pre-commit installs every hook that is not local."""
    if any(step.call.program in HOOK_RUNNERS for step in steps) and not _has_only_local_hooks(tree):
        return False
    return not any(checks.is_unfit(step.call) for step in steps)


def _targets(tree: Tree, directory: str) -> dict[Words, str]:
    """Return the commands for the Makefile's targets and the package's scripts, with their names."""
    targets: dict[Words, str] = {("make", name): name for name in make_targets(tree, directory)}
    manager = node_manager(tree, directory).name
    scripts = (name for name in scripts_of(tree, directory) if re.fullmatch(r"\w[\w:.-]*", name))
    return targets | {(manager, "run", name): name for name in scripts}


def _environments(tree: Tree, directory: str) -> Iterator[Words]:
    """Yield commands that reach all that tox and nox can run."""
    files = ("tox.ini", "tox.toml", "setup.cfg", "pyproject.toml")
    config = "\n".join(text(tree, join(directory, name)) for name in files)
    named = re.findall(r"""(?m)^\s*\[(?:testenv:|(?:tool\.tox\.)?env\.)"?([\w.-]+)""", config)
    if named or "[testenv]" in config or "env_run_base" in config:
        yield ("tox",)
    yield from (("tox", "-e", name) for name in named)
    if is_file(tree, join(directory, "noxfile.py")):
        yield ("nox",)


def _direct(words: Words, step: Step) -> _Candidate:
    """Return the candidate that calls a tool by itself, in the step's directory and with its variables."""
    call = Call(words[0], words[1:], step.call.cwd)
    gate = Gate(CommandLine(settable_variables(step), words).words, cwd=call.cwd)
    return _Candidate(checks.tool_name(call), gate, frozenset({checks.check_of(call)}))


def _tools_among(steps: Iterable[Step]) -> Iterator[_Candidate]:
    for step in steps:
        call = step.call
        if call.program in HOOK_RUNNERS:
            return  # What follows are hooks, which need to be told what to look at.
        if checks.tool_name(call) and all(map(is_spelled_out, call.args)) and not checks.is_unfit(call):
            yield _direct((call.program, *call.args), step)


def _hook_checks(tree: Tree) -> Iterator[_Candidate]:
    for command, folder in commit_hooks(tree):
        for step in steps_of(tree, (*command.words, _FILES), command.cwd):
            args = tuple(word for word in step.call.args if word not in (_FILES, "$@"))
            place = "." if step.call.cwd else folder
            given = place if folder and args != step.call.args else ""
            words = checks.hook_as_check(step.call._replace(args=args), given)
            if words and all(map(is_spelled_out, words)):
                yield _direct(words, step)


def _hook_candidates(tree: Tree) -> Iterator[_Candidate]:
    if not any(is_file(tree, name) for name in CONFIGS):
        return
    steps = steps_of(tree, HOOKS, "")
    if _is_fit(tree, steps) and not any(step.runner for step in steps):
        yield _Candidate("pre-commit", Gate(HOOKS), _checks_in(steps) or frozenset({("pre-commit", "")}))
    yield from _hook_checks(tree)


def _is_check_target(tree: Tree, name: str, steps: list[Step]) -> bool:
    if any(step.runner for step in steps) or not _is_fit(tree, steps):
        return False
    tools = {checks.check_of(step.call) for step in steps if checks.tool_name(step.call)}
    return bool(re.search(SURELY_CHECKS, name)) or _checks_in(steps) <= tools


def _candidates(tree: Tree, directory: str) -> list[_Candidate]:
    """Return a directory's checks: first the targets that check most, then tools as it calls them, then hooks."""
    targets: list[_Candidate] = []
    tools: list[_Candidate] = []
    for words, name in _targets(tree, directory).items():
        spaced = name.replace("_", " ")
        is_named = re.search(SURELY_CHECKS, spaced) or re.search(MAYBE_CHECKS, spaced)
        if (is_named or name in TEST_TARGETS) and not re.search(NO_CHECKS, spaced):
            steps = steps_of(tree, words, directory)
            tools += _tools_among(steps)
            if is_named and _checks_in(steps) and _is_check_target(tree, spaced, steps):
                targets.append(_Candidate(name, Gate(words, cwd=directory), _checks_in(steps)))
    for words in _environments(tree, directory):
        tools += _tools_among(steps_of(tree, words, directory))
    targets.sort(key=lambda target: -len(target.checks))
    return [*targets, *tools, *(() if directory else _hook_candidates(tree))]


def _is_among(check: Check, done: Iterable[Check]) -> bool:
    """Return True if the same check is done in that directory, or in one above it."""
    name, directory = check
    return any(name == other and (not at or f"{directory}/".startswith(f"{at}/")) for other, at in done)


def _candidates_beside(tree: Tree, suites: Iterable[Gate]) -> list[_Candidate]:
    """Return the candidates of the root and of each suite's directory, each once."""
    directories = dict.fromkeys(("", *(gate.cwd for gate in suites)))
    return list({item.gate: item for at in directories for item in _candidates(tree, at)}.values())


def propose_checks(tree: Tree, suites: dict[str, Gate], fault_of: FaultFinder) -> list[Proposal]:
    """Return the lint, type and format checks that these suites leave out, each once."""
    done = set(_checks_in(step for gate in suites.values() for step in steps_of(tree, gate.argv, gate.cwd)))
    builds = {gate.cwd: gate.build for gate in suites.values()}
    inputs = {gate.cwd: gate.inputs for gate in suites.values() if gate.cwd}
    taken, usable = set(suites), []
    faulty: dict[frozenset[Check], Proposal] = {}
    for name, gate, checked in _candidates_beside(tree, suites.values()):
        if any(_is_among(check, done) for check in checked):
            continue
        gate = replace(gate, inputs=inputs.get(gate.cwd, ()))
        built = replace(gate, build=builds.get(gate.cwd, ()))
        proposal = _with_build_if_needed(free_name(f"{name} {gate.cwd}", taken), gate, built, fault_of)
        if not proposal.fault:
            usable.append(proposal)
            done |= checked
        elif checked in faulty:
            continue
        else:
            faulty[checked] = proposal
        taken.add(proposal.name)
    return usable + [item for checked, item in faulty.items() if not checked <= done]


def _with_build_if_needed(name: str, gate: Gate, built: Gate, fault_of: FaultFinder) -> Proposal:
    """Propose the check as it is, or with the tests' build if only that passes, as a type check may."""
    fault = fault_of(name, gate)
    if fault and built != gate and not fault_of(name, built):
        return Proposal(name, built)
    return Proposal(name, gate, fault)


def _own_test_command(tree: Tree, suite: Gate) -> Gate | None:
    """Return the gate of the Makefile's target that reaches the suite's runner, if there is one."""
    if suite.argv[0] == "make" or tree.listing(suite.cwd).keys().isdisjoint(MAKEFILES):
        return None
    wanted = GateCommands(suite, tree).calls.keys()
    for target in TEST_TARGETS:
        gate = replace(suite, run=("make", target))
        reached = GateCommands(gate, tree).calls.keys()
        if wanted and wanted == reached and _is_fit(tree, steps_of(tree, gate.argv, gate.cwd)):
            return gate
    return None


def _with_working_runner(name: str, suite: Gate, fault_of: FaultFinder) -> Gate:
    """Return the suite, judged by its exit status if TAP was only a wrong guess at its runner."""
    by_status = replace(suite, runner="none")
    if suite.runner == "tap" and fault_of(name, suite) and not fault_of(name, by_status):
        return by_status
    return suite


def _with_own_variables(tree: Tree, name: str, suite: Gate, fault_of: FaultFinder) -> Gate:
    """Return the suite with the variables of the project's own script, unless it passes only without them."""
    own = replace(suite, run=CommandLine(own_variables(tree, suite), suite.argv).words)
    return suite if own != suite and fault_of(name, own) and not fault_of(name, suite) else own


def _propose_suite(tree: Tree, name: str, suite: Gate, fault_of: FaultFinder) -> list[Proposal]:
    own, suite = _own_test_command(tree, suite), _with_own_variables(tree, name, suite, fault_of)
    if own is None:
        return [Proposal(name, _with_working_runner(name, suite, fault_of))]
    if runs_whole_suite(tree, own, suite) or fault_of(name, suite):
        fault = fault_of(name, own)
    else:
        fault = f"'{name}' passes too, and this may run fewer tests"
    return [Proposal(name, suite), Proposal(f"{name}-make", own, fault)] if fault else [Proposal(name, own)]


def propose_suites(tree: Tree, detected: dict[str, Gate], fault_of: FaultFinder) -> list[Proposal]:
    """Propose each detected suite, by the project's own command for it where that does as well."""
    return [item for name, suite in detected.items() for item in _propose_suite(tree, name, suite, fault_of)]


def checks_not_run(tree: Tree, suites: dict[str, Gate]) -> list[str]:
    """Return the commands of the checks that these suites leave out. None is tried."""
    return [proposal.gate.as_typed for proposal in propose_checks(tree, suites, lambda name, gate: "")]
