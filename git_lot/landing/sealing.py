"""Making a commit that is bound to its evidence."""

import os
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from git_lot import __version__
from git_lot.gates import variables
from git_lot.judging.contracts import trust_in
from git_lot.judging.policy import Policy
from git_lot.ledger.memos import Memo
from git_lot.ledger.rewritten import findable
from git_lot.repo.repository import Repository
from git_lot.repo.signing import identity, write_commit
from git_lot.rules.commits import Commit, with_trailers
from git_lot.rules.digests import digest
from git_lot.rules.ids import CommitId
from git_lot.rules.limits import RECEIPT_BYTES
from git_lot.rules.problems import Code, LotError
from git_lot.rules.receipts import RECEIPT_VERSION, Acceptance, Evidence, GateEvidence, Receipt, Review
from git_lot.rules.results import Judgement
from git_lot.rules.revisions import Approval, Revision

ACCEPTED_BY_LANDING = Memo("landed with", bool, outlasts_release=True)  # for a revision


class Sealed(NamedTuple):
    commit: CommitId
    receipt: str  # its blob


def lot_key(*origin: str | None) -> str:
    """Return a `Lot-Key`, which is the same for a retry and different for any other work."""
    return digest(origin)[:32]


def receipt_for(
    policy: Policy,
    judgement: Judgement,
    name: str,
    key: str,
    approval: Approval | None,
    reviews: tuple[Review, ...] = (),
    accepted: Collection[Acceptance] = (),
) -> Receipt:
    """Return the receipt for a judged tree. `accepted` are the revisions that this very command accepts."""
    plan, revisions = policy.plans[0] if policy.plans else "", (*policy.revisions, *judgement.waivers)
    evidence = Evidence(
        version=RECEIPT_VERSION,
        tool=f"git-lot {__version__}",
        id=name,
        key=key,
        run=os.urandom(8).hex(),
        base_tree=policy.base_tree,
        judged_tree=judgement.tree or policy.tree,
        contract=policy.contract_digest,
        binding=policy.binding,
        gates=tuple(
            GateEvidence(
                gate.name,
                gate.on,
                gate.tree,
                gate.definition,
                gate.outcome,
                gate.log,
                gate.tests,
                gate.ran_tree,
                gate.worker,
            )
            for gate in judgement.gates
        ),
        plan=plan,
        requirements=policy.contract.lots[plan].requirements if plan else (),
        tests_changed=tuple(sorted({*policy.tests_changed(), *judgement.tests_changed})),
        revisions=revisions,
        approval=approval,
        notes=tuple(sorted(judgement.notes)),
        flaky=tuple(judgement.flaky),
        acceptances=tuple(_acceptances(policy, revisions, accepted)),
        reviews=reviews,
        let_in=(
            *(f"lot.env {name}" for name in variables.let_in(policy.repo.config)),
            *(f"lot.borrow {pattern}" for pattern in policy.repo.config.personal_list("lot.borrow")),
        ),
    )
    return Receipt.about(policy.tree, evidence)


def _acceptances(
    policy: Policy, revisions: Sequence[Revision], accepted: Collection[Acceptance]
) -> Iterator[Acceptance]:
    if not revisions or trust_in(policy.repo, policy.base_tree).approvers:
        return  # An approver's signature says who accepted.
    given = {item.revision: item for item in accepted}
    for revision in revisions:
        if digest(revision) in given:
            yield given[digest(revision)]
        elif policy.ledger.decision(revision):
            user = identity(policy.repo)
            by_landing = policy.ledger.recall(ACCEPTED_BY_LANDING, revision)
            yield Acceptance(digest(revision), user, "landing" if by_landing else "terminal")


def write_sealed(
    repo: Repository,
    receipt: Receipt,
    parent: CommitId | None,
    message: str,
    author: Commit | None,
    *,
    sign: bool = True,
) -> Sealed:
    """Write the receipt and the commit that names it, without moving any ref."""
    receipt = findable(repo, receipt, message)
    encoded = receipt.encode()
    if len(encoded) > RECEIPT_BYTES:
        message = f"the receipt would be larger than the limit of {RECEIPT_BYTES:,} bytes"
        raise LotError.of(Code.STORAGE, message, "split the work into smaller lots")
    text = with_trailers(message, receipt.trailers(encoded))
    commit = write_commit(repo, receipt.tree, parent, text, author, sign=sign)
    return Sealed(commit, repo.objects.write_blob(encoded))
