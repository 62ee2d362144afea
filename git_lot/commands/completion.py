"""Names for the shells' completions. It writes nothing, and has no names to give when anything is wrong."""

from collections.abc import Iterator
from contextlib import closing, suppress

from git_lot.judging.contracts import contract_at, contract_entry, read_contract
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.schema import FILE_NAME
from git_lot.repo.repository import Repository
from git_lot.rules.contract_faults import is_name
from git_lot.rules.problems import LotError
from git_lot.rules.progress import Progress
from git_lot.runners.detection.suites import detect_gates


def names_of(kind: str) -> list[str]:
    """Return the names of the "gates" or of the "lots"."""
    finder = {"gates": _gates, "lots": _lots}.get(kind)
    if finder:
        with suppress(LotError, OSError), closing(Repository()) as repo:
            return sorted(set(finder(repo)))
    return []


def _gates(repo: Repository) -> Iterator[str]:
    # HEAD stands in for the base, which takes longer to find and nearly always has the same contract.
    objects = repo.objects
    tree = objects.tree_of(repo.head())
    entry = contract_entry(repo, tree)
    contract = read_contract(repo, entry)
    yield from contract.gates if entry else filter(is_name, detect_gates(objects.tree(tree), ""))
    for lot in contract.lots.values():
        yield from lot.gates


def _lots(repo: Repository) -> Iterator[str]:
    yield from contract_at(repo, repo.head()).lots
    if (repo.state_dir / FILE_NAME).exists():
        with closing(Ledger.of(repo, Progress())) as ledger:
            yield from (lot.name for lot in ledger.lots() if lot.state == "open")
