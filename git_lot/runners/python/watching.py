"""Watches the Pythons of any gate, whether or not they run tests."""

from collections.abc import Iterator
from contextlib import contextmanager

from git_lot.runners.launch import Launch
from git_lot.runners.python.hooks import install_at_startup, install_audit_hook, instrument_python
from git_lot.runners.runner import Call


def note_requests(launch: Launch) -> None:
    if "GIT_LOT_PYTHON" in launch.env:
        install_audit_hook(launch)


@contextmanager
def notice_runners(launch: Launch, scripts: tuple[str, ...]) -> Iterator[None]:
    yield
    if any("pytest" in script or "unittest" in script for script in scripts):
        instrument_python(launch, [Call("", (), "", scripts)])  # It outlasts a reset of PYTHONPATH.
    install_at_startup(launch, "git_lot_notice")
