"""Keeping Jest's cache for runs that only advise.

tsc and ESLint keep none: tsc would not write its output again, and ESLint's misses a change in another file.
"""

from git_lot.rules.contract import Gate
from git_lot.runners.suite import Suite
from git_lot.runners.toolchain import Toolchain


class JavaScript(Toolchain):
    def __init__(self, gate: Gate, suite: Suite) -> None:
        super().__init__(gate, suite)
        self.advice_caches = ("jest_*",) if "jest" in suite.runners else ()


TOOLCHAIN = JavaScript
