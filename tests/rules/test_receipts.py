import json
from hashlib import sha256

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rules.making import entry, seeded

from git_lot.rules.digests import seal
from git_lot.rules.limits import RECEIPT_BYTES
from git_lot.rules.problems import LotError
from git_lot.rules.receipts import Evidence, GateEvidence, Receipt, parse_receipt
from git_lot.rules.revisions import Approval, RevisedPath, Revision

BASE, TREE, OTHER = (digit * 40 for digit in "123")
REVISION = Revision("revise", "New rounding", "Test", 1, (RevisedPath("t\udcff.py", entry("old"), None),))
APPROVAL = Approval("fix", "c1", BASE, ("src/",), "Test", 2)


def gate(name="test", on="candidate", definition="d1", outcome="pass", **more):
    return GateEvidence(name, on, TREE, definition, outcome, **more)


def receipt(tree=TREE, **changes):
    fields = {"version": 1, "tool": "git-lot", "id": "fix", "key": "k1", "run": "r1", "contract": "c1"}
    fields |= {"base_tree": BASE, "judged_tree": TREE, "binding": "b1", "gates": (gate(),)}
    return Receipt.about(tree, Evidence(**fields | changes))


def test_a_receipt_is_an_in_toto_statement_about_the_tree():
    statement = json.loads(receipt().encode())
    assert statement["predicate"].pop("lot")["gates"] == [
        {"name": "test", "on": "candidate", "tree": TREE, "definition": "d1", "outcome": "pass"}
    ]
    assert statement == {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": "fix", "digest": {"gitTree": TREE}}],
        "predicateType": "https://in-toto.io/attestation/test-result/v0.1",
        "predicate": {
            "result": "PASSED",
            "configuration": [{"name": "contract", "digest": {"sha256": "c1"}}],
        },
    }


def test_a_receipt_reads_back_whole():
    full = receipt(revisions=(REVISION,), approval=APPROVAL, gates=(gate(tests={"passed": 2}),))
    assert parse_receipt(full.encode()) == full


def test_trailers_bind_the_receipts_bytes_and_both_trees():
    assert receipt().trailers(b"bytes") == {
        "Lot-Id": "fix",
        "Lot-Run": "r1",
        "Lot-Requirements": "none",
        "Lot-Contract": "c1",
        "Lot-Evidence": sha256(b"bytes").hexdigest(),
        "Lot-Change": seal(BASE, TREE),
        "Lot-Key": "k1",
    }


def test_trailers_name_the_plan_the_changed_tests_and_the_revisions():
    full = receipt(plan="p", requirements=("R1", "R2"), tests_changed=("a", "b"), revisions=(REVISION,) * 2)
    assert dict(full.trailers(b"").items() - receipt().trailers(b"").items()) == {
        "Lot-Plan": "p",
        "Lot-Requirements": "R1, R2",
        "Lot-Tests-Changed": "a, b",
        "Lot-Revised": "New rounding; New rounding",
    }


@pytest.mark.parametrize(
    "change",
    [
        {"tree": OTHER},
        {"base_tree": OTHER},
        {"contract": "c2"},
        {"plan": "p"},
        {"requirements": ("R1",)},
        {"tests_changed": ("a",)},
        {"revisions": (REVISION,)},
        {"approval": APPROVAL},
        {"gates": (gate(definition="d2"),)},
        {"gates": (gate(outcome="fail"),)},
        {"gates": (gate(on="base"),)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_what_was_judged_and_by_which_rules_is_part_of_the_claims(change):
    assert receipt(**change).claims() != receipt().claims()


def test_the_details_of_the_runs_are_not():
    gates = (gate(on="landing", log="other"), gate(on="replay"), gate("old", on="base"))
    assert receipt(run="r2", tool="other", notes=("a",), gates=gates).claims() == receipt().claims()


def test_a_newer_format_is_refused_by_name():
    with pytest.raises(LotError, match="format 2") as caught:
        parse_receipt(b'{"predicate": {"lot": {"version": 2}}}')
    assert caught.value.code == "newer-format"


@pytest.mark.parametrize(
    ("old", "new"), [(b"PASSED", b"FAILED"), (b"Statement/v1", b"Statement/v2"), (b'"binding"', b'"other"')]
)
def test_another_kind_of_statement_is_no_receipt(old, new):
    with pytest.raises(ValueError):
        parse_receipt(receipt().encode().replace(old, new))


def test_a_receipt_past_the_limit_is_not_read():
    assert parse_receipt(receipt().encode().ljust(RECEIPT_BYTES)) == receipt()
    with pytest.raises(ValueError, match="limit"):
        parse_receipt(receipt().encode().ljust(RECEIPT_BYTES + 1))


JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from(["predicate", "lot", "version", "_type"]), inner)
    ),
    max_leaves=8,
)


@seeded
@given(st.binary() | JSON.map(lambda value: json.dumps(value).encode()))
def test_what_is_no_receipt_is_refused(content):
    with pytest.raises((ValueError, LotError)):
        parse_receipt(content)
