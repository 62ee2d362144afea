"""Hands our settings on where tox, nox or a script gives its children an environment of their own."""

import os
import subprocess

from git_lot_nesting import is_nested
from git_lot_system import HERE, Any


def _including(ours: str, value: str, separator: str) -> str:
    return value if ours in value.split(separator) else separator.join(filter(None, (ours, value)))


def install() -> None:
    start = subprocess.Popen.__init__
    plugins = [name[: -len(".py")] for name in os.listdir(HERE) if name.startswith("git_lot_pytest_")]

    def start_with_settings(self: Any, *args: Any, **options: Any) -> None:
        if not is_nested():
            given = options.get("env")
            env = options["env"] = dict(os.environ if given is None else given)
            env["PYTHONPATH"] = _including(HERE, str(env.get("PYTHONPATH", "")), os.pathsep)
            for plugin in plugins:
                env["PYTEST_PLUGINS"] = _including(plugin, env.get("PYTEST_PLUGINS", ""), ",")
        start(self, *args, **options)

    start_with_settings.__wrapped__ = start  # type: ignore[attr-defined]
    subprocess.Popen.__init__ = start_with_settings  # type: ignore[method-assign]
