"""The optional extras of the package."""

import shlex
import sys


def install_command(extra: str) -> str:
    """Return the pip command that installs this extra.

    It names our interpreter: after pipx or uv, the user's `pip` belongs to another, which has no git-lot.
    """
    return shlex.join(["pip", "--python", sys.executable, "install", f"git-lot[{extra}]"])
