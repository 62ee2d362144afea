from contextlib import closing
from functools import partial

import pytest
from judging.made_up import MadeUpEngine, Shop, changed

from git_lot.ledger.ledger import Ledger
from git_lot.repo.repository import Repository
from git_lot.rules.progress import Progress
from git_lot.runners.python import pytest as runner


@pytest.fixture
def shop(local, monkeypatch):
    """Judges made-up runs, on a machine with two cores."""
    monkeypatch.setattr(runner.RUNNER, "changed", changed)
    monkeypatch.setattr("git_lot.scheduling.splitting.usable_cores", lambda: 2)
    with (
        closing(Repository(local.root)) as repo,
        closing(Ledger.of(repo, Progress(), in_memory=True)) as ledger,
        closing(MadeUpEngine(repo, ledger, Progress())) as engine,
    ):
        shop = Shop(engine)
        shop.commit = partial(shop.commit, local)
        yield shop
