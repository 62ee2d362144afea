"""The mark `needs`: what a test needs beyond Python, git and make. Outside CI, a test that lacks it is skipped."""

import shutil
from functools import cache

from support import NODE_PROGRAMS, ROOT

from git_lot.gates.sandbox import bubblewrap_fault


@cache
def _is_there(need):
    """Return True if a program is installed, or a path exists. A relative one starts at the project's root."""
    if need == "bubblewrap":
        return not bubblewrap_fault()
    return (
        (ROOT / need).exists()
        if "/" in need
        else bool(shutil.which(need) or shutil.which(need, path=NODE_PROGRAMS))
    )


def lacking(item):
    wanted = {need for mark in item.iter_markers("needs") for need in mark.args}
    return sorted(need for need in wanted if not _is_there(need))
