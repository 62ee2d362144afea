"""Watching the Pythons of any gate, whether or not they run tests."""

from collections.abc import Iterator
from contextlib import contextmanager

from git_lot.runners.launch import Launch
from git_lot.runners.python.hooks import INJECTED, add_module, instrument_python
from git_lot.runners.runner import Call

# These modules call servers from native code, where no hook sees it.
_NATIVE_CLIENTS = """
    psycopg psycopg2 MySQLdb mariadb pyodbc pymssql oracledb cx_Oracle pycurl confluent_kafka grpc zmq uvloop
"""


def note_requests(launch: Launch) -> None:
    module = launch.scratch / "git_lot_requests.py"
    if not module.exists() and "GIT_LOT_PYTHON" in launch.env:
        launch.results.mkdir(exist_ok=True)
        call = f"install({launch.roots!a}, {launch.env.get('TMPDIR', '/tmp')!a}, {_NATIVE_CLIENTS.split()!a})"
        module.write_text(f"{(INJECTED / module.name).read_text()}\n\n{call}\n")
        add_module(launch, module, at_startup=True)


@contextmanager
def notice_runners(launch: Launch, scripts: tuple[str, ...]) -> Iterator[None]:
    yield
    if any("pytest" in script or "unittest" in script for script in scripts):
        instrument_python(launch, [Call("", (), "", scripts)])  # It outlasts a reset of PYTHONPATH.
    add_module(launch, INJECTED / "git_lot_notice.py", at_startup=True)
