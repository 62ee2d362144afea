"""Finds what stops a tree before any gate runs."""

from collections.abc import Sequence
from typing import Protocol

from git_lot.judging.policy import Policy
from git_lot.rules.problems import Problem


class Check(Protocol):
    """Rules beside the policy's own, such as the plan's."""

    def refusals(self) -> list[Problem]:
        """Return what stops the tree. It is asked once, before any gate."""

    def permission_problems(self) -> list[Problem]:
        """Return why no gate may run at this moment. It is asked before each gate, and after the last."""


def refusals(policy: Policy, checks: Sequence[Check]) -> list[Problem]:
    """Return what stops the tree. An unaccepted revision explains all the others, and so comes alone."""
    if problems := policy.revision_problems():
        return problems
    return [*(problem for check in checks for problem in check.refusals()), *policy.refusals()]
