"""What `run` and `doctor` return. Neither is a verdict on the work."""

from typing import Literal

from msgspec import Struct

from git_lot.rules.results import Result

Finding = Literal["passes", "fixed", "partly-fixed", "unexplained", "flaky"]


class Ran(Result, kw_only=True):
    """What `run` returns. `verdict` says whether the command could be started; `exit_code` is its own."""

    gate: str | None = None
    exit_code: int | None = None


class Diagnosis(Struct):
    """Why one gate fails. It names variables, and never holds a value."""

    gate: str
    finding: Finding
    runs: int = 0
    variables: list[str] = []  # withheld ones that it needs
    paths: list[str] = []  # ignored ones that it needs
    fails_with_ci: bool = False  # it needs CI to be unset
    fails_in_sandbox: bool = False
    contract_lines: dict[str, str] = {}  # `env` is for the gate's table, `borrow` for the top level
    commands: list[str] = []  # these do the same for one person, if settings can


class Diagnosed(Result, kw_only=True):
    """What `doctor` returns. `verdict` says whether the experiments could be made."""

    has_contract: bool = False
    diagnoses: list[Diagnosis] = []
