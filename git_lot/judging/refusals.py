"""What stops a tree before any gate runs."""

from collections.abc import Sequence
from typing import Protocol

from git_lot.judging.policy import Policy
from git_lot.rules.problems import Problem


class Check(Protocol):
    """Rules beside the policy's own, such as the plan's."""

    def refusals(self) -> list[Problem]:
        """Asked once, before any gate."""

    def permission_problems(self) -> list[Problem]:
        """Why no gate may run at this moment. Asked before each gate, and after the last."""


def refusals(policy: Policy, checks: Sequence[Check]) -> list[Problem]:
    """What stops the tree before any gate. An unaccepted revision explains all the others."""
    if problems := policy.revision_problems():
        return problems
    return [*(problem for check in checks for problem in check.refusals()), *policy.refusals()]
