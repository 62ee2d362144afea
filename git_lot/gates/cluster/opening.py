"""Chooses where gates run. Nothing of Dask is imported unless a cluster is asked for."""

from importlib.util import find_spec

from git_lot.extras import install_command
from git_lot.gates.engine import Engine
from git_lot.ledger.ledger import Ledger
from git_lot.repo.repository import Repository
from git_lot.rules.problems import Code, LotError
from git_lot.rules.progress import Progress


def open_engine(repo: Repository, ledger: Ledger, progress: Progress, cluster: str | None = None) -> Engine:
    """Return an engine for the value of `--cluster`, or else of `lot.cluster`. An empty one means this machine."""
    address = repo.config.personal("lot.cluster") if cluster is None else cluster
    if not address:
        return Engine(repo, ledger, progress)
    if not find_spec("distributed"):
        hint = f"run the gates here with --cluster='', or install it: {install_command('cluster')}"
        raise LotError.of(Code.EXTRA_MISSING, "a cluster needs Dask, which is not installed", hint)
    from git_lot.gates.cluster.engine import ClusterEngine

    return ClusterEngine(repo, ledger, progress, address)
