"""What can go wrong: problem codes, the verdict each leads to, and the library's one error."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Self

from msgspec import Struct


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    REFUSED = "refused"
    ERROR = "error"

    @property
    def exit_code(self) -> int:
        return {"pass": 0, "fail": 1, "refused": 3, "error": 4}[self]


_FAIL, _REFUSED, _ERROR = Verdict.FAIL, Verdict.REFUSED, Verdict.ERROR


class Code(StrEnum):
    verdict: Verdict

    def __new__(cls, value: str, verdict: Verdict) -> Self:
        member = str.__new__(cls, value)
        member._value_ = value
        member.verdict = verdict
        return member

    EXIT_STATUS = "exit-status", _FAIL
    TIMEOUT = "timeout", _FAIL
    OUTPUT_LIMIT = "output-limit", _FAIL
    GATE_CHANGED_TREE = "gate-changed-tree", _FAIL
    TEST_FAILED = "test-failed", _FAIL
    TEST_FLAKY = "test-flaky", _FAIL
    TESTS_INCOMPLETE = "tests-incomplete", _FAIL
    NO_TESTS = "no-tests", _FAIL
    TEST_SKIPPED = "test-skipped", _FAIL
    TEST_MISSING = "test-missing", _FAIL
    TESTS_DECREASED = "tests-decreased", _FAIL
    TOO_FEW_TESTS = "too-few-tests", _FAIL
    ORIGINAL_TEST_FAILED = "original-test-failed", _FAIL
    UNDECLARED_DEPENDENCY = "undeclared-dependency", _FAIL
    NOT_RED = "not-red", _FAIL
    WRONG_RED = "wrong-red", _FAIL
    TARGET_RED = "target-red", _FAIL

    CONTRACT_INVALID = "contract-invalid", _REFUSED
    NO_GATES = "no-gates", _REFUSED
    COMMAND_DENIED = "command-denied", _REFUSED
    FROZEN_PATH = "frozen-path", _REFUSED
    OUT_OF_SCOPE = "out-of-scope", _REFUSED
    INDEX_FLAG = "index-flag", _REFUSED
    FILTER_ATTRIBUTE = "filter-attribute", _REFUSED
    SECRET_FILE = "secret-file", _REFUSED
    UNSAFE_LINK = "unsafe-link", _REFUSED
    PRIOR_COMMIT = "prior-commit", _REFUSED
    APPROVAL_STALE = "approval-stale", _REFUSED
    CLAIM_LOST = "claim-lost", _REFUSED
    UNMERGED = "unmerged", _REFUSED
    DIRTY_SUBMODULE = "dirty-submodule", _REFUSED
    NESTED_REPOSITORY = "nested-repository", _REFUSED
    REVISION_STALE = "revision-stale", _REFUSED
    REVISION_UNACCEPTED = "revision-unaccepted", _REFUSED
    NOTHING_TO_REVISE = "nothing-to-revise", _REFUSED
    NOTHING_TO_WAIVE = "nothing-to-waive", _REFUSED
    DECLINED = "declined", _REFUSED
    DISPATCH_OPEN = "dispatch-open", _REFUSED
    DRIFT = "drift", _REFUSED
    NOTHING_TO_COMMIT = "nothing-to-commit", _REFUSED
    NOTHING_TO_LAND = "nothing-to-land", _REFUSED
    NO_EVIDENCE = "no-evidence", _REFUSED
    EVIDENCE_MISMATCH = "evidence-mismatch", _REFUSED
    UNSIGNED = "unsigned", _REFUSED
    CONFLICT = "conflict", _REFUSED
    PARENT_FAILED = "parent-failed", _REFUSED
    TARGET_CHECKED_OUT = "target-checked-out", _REFUSED
    TARGET_REWRITTEN = "target-rewritten", _REFUSED
    PUSH_REJECTED = "push-rejected", _REFUSED
    NOT_ACTIONABLE = "not-actionable", _REFUSED
    FLOW_UNFINISHED = "flow-unfinished", _REFUSED

    USAGE = "usage", _ERROR
    GATE_SKIPPED = "gate-skipped", _ERROR
    COMMAND_MISSING = "command-missing", _ERROR
    ENVIRONMENT_STALE = "environment-stale", _ERROR
    VARIABLE_WITHHELD = "variable-withheld", _ERROR
    PREPARE_FAILED = "prepare-failed", _ERROR
    LFS_MISSING = "lfs-missing", _ERROR
    SUBMODULE_MISSING = "submodule-missing", _ERROR
    NOT_A_REPOSITORY = "not-a-repository", _ERROR
    UNSUPPORTED_REPOSITORY = "unsupported-repository", _ERROR
    NO_TARGET = "no-target", _ERROR
    NOT_FOUND = "not-found", _ERROR
    NO_IDENTITY = "no-identity", _ERROR
    SIGNING_FAILED = "signing-failed", _ERROR
    REMOTE_FAILED = "remote-failed", _ERROR
    RACE_LOST = "race-lost", _ERROR
    NEWER_FORMAT = "newer-format", _ERROR
    LEDGER_DAMAGED = "ledger-damaged", _ERROR
    SETTINGS_INVALID = "settings-invalid", _ERROR
    STORAGE = "storage", _ERROR
    GIT_FAILED = "git-failed", _ERROR
    EXTRA_MISSING = "extra-missing", _ERROR
    FORGE_FAILED = "forge-failed", _ERROR
    CLUSTER_FAILED = "cluster-failed", _ERROR
    INTERRUPTED = "interrupted", _ERROR
    INTERNAL = "internal", _ERROR


class Problem(Struct, frozen=True):
    code: Code
    message: str
    hint: str
    gate: str | None = None
    test: str | None = None
    path: str | None = None
    commit: str | None = None
    fails_on_base: bool = False  # of a failed test


class LotError(Exception):
    """One or more problems that stop a command."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(problems[0].message)
        self.problems = problems

    @classmethod
    def of(cls, code: Code, message: str, hint: str, *, path: str | None = None) -> Self:
        return cls(Problem(code, message, hint, path=path))

    @property
    def code(self) -> Code:
        return self.problems[0].code

    @property
    def hint(self) -> str:
        return self.problems[0].hint


def verdict_of(problems: Iterable[Problem]) -> Verdict:
    """Return the gravest verdict among the problems; only their absence is a pass."""
    return max((p.code.verdict for p in problems), key=lambda v: v.exit_code, default=Verdict.PASS)
