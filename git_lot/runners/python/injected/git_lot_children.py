"""Hands our settings on where tox, nox or a script gives its children an environment of their own."""

# mypy: ignore-errors
import os
import subprocess

from git_lot_nesting import is_nested
from git_lot_system import HERE


def _including(ours, value, separator):
    return value if ours in value.split(separator) else separator.join(filter(None, (ours, value)))


def install():
    start = subprocess.Popen.__init__
    plugins = [name[: -len(".py")] for name in os.listdir(HERE) if name.startswith("git_lot_pytest_")]

    def start_with_settings(self, *args, **options):
        if not is_nested():
            given = options.get("env")
            env = options["env"] = dict(os.environ if given is None else given)
            env["PYTHONPATH"] = _including(HERE, str(env.get("PYTHONPATH", "")), os.pathsep)
            for plugin in plugins:
                env["PYTEST_PLUGINS"] = _including(plugin, env.get("PYTEST_PLUGINS", ""), ",")
        start(self, *args, **options)

    start_with_settings.__wrapped__ = start
    subprocess.Popen.__init__ = start_with_settings
