"""Digests that are stored in commits and so must never change."""

import json
from hashlib import sha256

import msgspec


def canonical(value: object) -> bytes:
    """Return JSON with sorted keys. It uses Python's encoder, because paths may hold bytes that are not UTF-8."""
    return json.dumps(msgspec.to_builtins(value), sort_keys=True, separators=(",", ":")).encode()


def digest(value: object) -> str:
    return sha256(canonical(value)).hexdigest()


def seal(parent_tree: str, tree: str) -> str:
    """Return the value of the `Lot-Change` trailer, which binds a commit to its tree and its parent's."""
    return sha256(f"{parent_tree} {tree}".encode()).hexdigest()
