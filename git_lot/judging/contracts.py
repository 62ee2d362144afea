"""Reads the contract of a tree."""

from functools import cache

from git_lot.repo.repository import Repository
from git_lot.rules.contract import CONTRACT_PATH, Contract
from git_lot.rules.contract_reading import parse_contract, salvage
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.limits import CONTRACT_BYTES
from git_lot.rules.problems import Code, LotError
from git_lot.rules.trees import Entry
from git_lot.runners.ecosystems import runner_names


def contract_entry(repo: Repository, tree: TreeId) -> Entry | None:
    return repo.objects.tree(tree).entry(CONTRACT_PATH)


@cache
def read_contract(repo: Repository, entry: Entry | None) -> Contract:
    if entry is None:
        return Contract()
    return parse_contract(repo.objects.head(entry.oid, CONTRACT_BYTES), runner_names())


@cache
def contract_digest(repo: Repository, entry: Entry | None) -> str:
    return read_contract(repo, entry).digest()


def contract_at(repo: Repository, commit: CommitId | None) -> Contract:
    return read_contract(repo, contract_entry(repo, repo.objects.tree_of(commit)))


def trust_in(repo: Repository, tree: TreeId) -> Contract:
    """Return the tree's contract, for its target and keys alone. It need not be valid."""
    entry = contract_entry(repo, tree)
    try:
        return read_contract(repo, entry)
    except LotError as error:
        if entry is None or error.code is not Code.CONTRACT_INVALID:
            raise
        return salvage(repo.objects.head(entry.oid, CONTRACT_BYTES))
