"""Saying in an error that its gate was only a guess."""

from collections.abc import Mapping

from msgspec.structs import replace

from git_lot.rules.contract import CommandLine, Gate
from git_lot.rules.results import Judgement


def name_guesses(result: Judgement, gates: Mapping[str, Gate]) -> None:
    """Add the command and its folder to the first problem of each detected gate that passed no test on any tree."""
    named = {line.name for line in result.gates if line.tests and line.tests.get("passed")}
    for index, problem in enumerate(result.problems):
        if problem.gate and problem.gate in gates and problem.gate not in named:
            named.add(problem.gate)
            gate = gates[problem.gate]
            place = f"in '{gate.cwd}'" if gate.cwd else "at the root"
            guess = f"with no contract, it runs '{CommandLine.of(gate.run)}' {place}"
            result.problems[index] = replace(problem, message=f"{problem.message}; {guess}")
