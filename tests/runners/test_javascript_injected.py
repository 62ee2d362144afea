"""The scripts that are injected into node."""

import re
from graphlib import TopologicalSorter

import pytest

from git_lot.runners.javascript.hooks import INJECTED

pytestmark = pytest.mark.needs(".tools/node", "node", "npm")


def test_no_script_requires_itself_through_others():
    """In such a circle, one script would get the exports of another before they are set."""
    needs = {
        script.name: set(re.findall(r"""["'`](?:\./)?([\w.]+\.cjs)["'`]""", script.read_text()))
        for script in INJECTED.glob("*.cjs")
    }
    assert "jest.hook.cjs" in needs["preload.cjs"]
    TopologicalSorter(needs).prepare()  # raises CycleError
