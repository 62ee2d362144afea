"""Projects with real environments, made by the real installers."""

import os

import pytest
from support import ROOT

NODE_TOOLS = ROOT / ".tools/node/node_modules/.bin"


@pytest.fixture(autouse=True)
def installers(home, monkeypatch):
    monkeypatch.setenv("PATH", str(NODE_TOOLS), prepend=os.pathsep)
    # Hard links from the shared cache would let one test change the ctimes of another's files.
    monkeypatch.setenv("UV_LINK_MODE", "copy")
    for name in ("UV_PROJECT_ENVIRONMENT", "UV_PYTHON"):
        monkeypatch.delenv(name, raising=False)
    (home / ".npmrc").write_text("audit=false\nfund=false\nupdate-notifier=false\n")
