"""Runs as `sitecustomize` in a gate's Python: our start-up modules, then the one that this file hides."""

import os
import sys
from importlib.machinery import PathFinder

_here = os.path.dirname(os.path.abspath(__file__))
# A recipe may have put the tree ahead of us, and a file there could have one of our modules' names.
sys.path.insert(0, _here)
try:
    __import__("git_lot_startup")
finally:
    sys.path.remove(_here)

_hidden = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != _here])
if _hidden is not None and _hidden.loader is not None:
    from importlib.util import module_from_spec

    sys.modules["sitecustomize"] = module_from_spec(_hidden)
    _hidden.loader.exec_module(sys.modules["sitecustomize"])
