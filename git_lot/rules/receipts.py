"""The receipt: an in-toto statement about a tree, and the trailers that bind a commit to it."""

import json
from hashlib import sha256
from typing import Literal

import msgspec
from msgspec import Struct

from git_lot.rules.digests import canonical, seal
from git_lot.rules.ids import TreeId
from git_lot.rules.limits import RECEIPT_BYTES
from git_lot.rules.problems import Code, LotError
from git_lot.rules.revisions import Approval, Revision

RECEIPT_VERSION = 1


class GateEvidence(Struct, frozen=True, omit_defaults=True):
    name: str
    on: str
    tree: str
    definition: str
    outcome: str
    log: str = ""
    tests: dict[str, int] | None = None
    ran_tree: str = ""  # if the run was of another tree, which differs only where the run never looked
    worker: str = ""  # that ran it, if a cluster did


class FlakyTest(Struct, frozen=True):
    """A test that has both failed and passed on one tree."""

    gate: str
    test: str
    attempts: int
    failures: int
    base_attempts: int = 0
    base_failures: int = 0


class Acceptance(Struct, frozen=True):
    """Who let a revision or waiver that no approver signed through."""

    revision: str  # its digest
    by: str
    how: Literal["terminal", "landing", "review"]  # confirmed there, by an option of `land`, or on the forge


class Review(Struct, frozen=True):
    """The opinion that closed a stage of a flow."""

    stage: str
    by: str
    verdict: str
    reason: str


class MergedPull(Struct, frozen=True):
    """The pull request as which the queue had the change merged."""

    number: int
    approvers: tuple[str, ...]  # their logins


class Evidence(Struct, frozen=True, omit_defaults=True, kw_only=True):
    version: int
    tool: str
    id: str
    key: str
    run: str
    base_tree: TreeId
    judged_tree: TreeId  # the subject, unless it was gated in a batch
    contract: str
    binding: str
    gates: tuple[GateEvidence, ...]
    plan: str = ""
    requirements: tuple[str, ...] = ()
    tests_changed: tuple[str, ...] = ()
    revisions: tuple[Revision, ...] = ()
    approval: Approval | None = None
    notes: tuple[str, ...] = ()
    let_in: tuple[str, ...] = ()  # by the user's own settings: `lot.env NAME` and `lot.borrow PATTERN`
    flaky: tuple[FlakyTest, ...] = ()
    acceptances: tuple[Acceptance, ...] = ()
    reviews: tuple[Review, ...] = ()
    change: str = ""  # a digest that stays the same on another base
    commits: dict[str, str] = {}  # of a branch that was judged as one change: id -> digest of its own change
    reverts: tuple[str, ...] = ()  # commit ids
    pull_request: MergedPull | None = None


class Resource(Struct, frozen=True):
    name: str
    digest: dict[str, str]


class Predicate(Struct, frozen=True):
    result: Literal["PASSED"]
    configuration: tuple[Resource, ...]
    lot: Evidence


class Receipt(Struct, frozen=True, rename={"type": "_type", "predicate_type": "predicateType"}):
    type: Literal["https://in-toto.io/Statement/v1"]
    subject: tuple[Resource]
    predicate_type: Literal["https://in-toto.io/attestation/test-result/v0.1"]
    predicate: Predicate

    @classmethod
    def about(cls, tree: str, evidence: Evidence) -> "Receipt":
        return cls(
            "https://in-toto.io/Statement/v1",
            (Resource(evidence.id, {"gitTree": tree}),),
            "https://in-toto.io/attestation/test-result/v0.1",
            Predicate("PASSED", (Resource("contract", {"sha256": evidence.contract}),), evidence),
        )

    @property
    def tree(self) -> TreeId:
        return TreeId(self.subject[0].digest.get("gitTree", ""))

    @property
    def evidence(self) -> Evidence:
        return self.predicate.lot

    def claims(self) -> object:
        """Return what the receipt says was judged and by which rules, without the details of the runs."""
        evidence = self.evidence
        gates = {
            (gate.name, gate.definition)
            for gate in evidence.gates
            if gate.on != "base" and gate.outcome == "pass"
        }
        rules = (
            evidence.contract,
            evidence.plan,
            evidence.requirements,
            evidence.revisions,
            evidence.approval,
            evidence.acceptances,
        )
        return self.tree, evidence.base_tree, evidence.tests_changed, gates, rules

    def encode(self) -> bytes:
        return canonical(self) + b"\n"

    def trailers(self, encoded: bytes) -> dict[str, str]:
        evidence = self.evidence
        trailers = {
            "Lot-Id": evidence.id,
            "Lot-Plan": evidence.plan,
            "Lot-Run": evidence.run,
            "Lot-Requirements": ", ".join(evidence.requirements) or "none",
            "Lot-Contract": evidence.contract,
            "Lot-Evidence": sha256(encoded).hexdigest(),
            "Lot-Change": seal(evidence.base_tree, self.tree),
            "Lot-Key": evidence.key,
            "Lot-Tests-Changed": ", ".join(evidence.tests_changed),
            "Lot-Revised": "; ".join(revision.reason for revision in evidence.revisions),
        }
        return {key: value for key, value in trailers.items() if value}


def parse_receipt(content: bytes) -> Receipt:
    """Return the receipt. Raise ValueError on anything that is no receipt."""
    if len(content) > RECEIPT_BYTES:
        raise ValueError(f"it is larger than the limit of {RECEIPT_BYTES:,} bytes")
    try:
        statement = json.loads(content)
        version = statement["predicate"]["lot"]["version"]
        is_newer = version > RECEIPT_VERSION
    except (LookupError, TypeError, RecursionError):
        raise ValueError("it is not a statement of ours") from None
    if is_newer:
        message = f"a receipt has format {version}, and this release reads up to {RECEIPT_VERSION}"
        raise LotError.of(Code.NEWER_FORMAT, message, "upgrade git-lot")
    return msgspec.convert(statement, Receipt)
