"""These values are stored in commits, so the expected ones come from `sha256sum` and must never be updated."""

from git_lot.rules.contract import Contract, Gate
from git_lot.rules.digests import canonical, digest, seal


def test_canonical_json_has_sorted_keys_no_spaces_and_only_ascii():
    assert canonical({"b": (1, None), "a": "é\udcff"}) == b'{"a":"\\u00e9\\udcff","b":[1,null]}'


def test_defaults_are_left_out():
    assert canonical(Gate(("x",), strict=True, exclusive=False)) == b'{"run":["x"],"strict":true}'


def test_a_digest_is_the_sha256_of_canonical_json():
    assert digest({"b": 2, "a": 1}) == "43258cff783fe7036d8a43033f830adfc60ec037382473548ac742b888292777"


def test_a_contracts_digest():
    contract = Contract(gates={"test": Gate(("pytest",))})
    assert contract.digest() == "6ebe8d0ba85034f22c58f851cf15ea4ac136e1086d051c2a96244c78de63bf50"


def test_a_seal_is_of_the_parents_tree_and_then_the_tree():
    assert seal("a" * 40, "b" * 40) == "f39f39b37e9d0fca58f17b9acbfc0d1cb55859c2ec85d6c384f968a510b46282"
