"""Tells whether a run depended on a server that it did not start, without calling any.

All of a run's processes end with it. So a server that still listens afterwards was another's.
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

ADDRESS = r"""(localhost|127\.0\.0\.1)(:|["'], *)([0-9]{2,5})"""  # git and Python read it alike
_LOOPBACK = r"localhost|(::ffff:)?127(\.\d+){3}|0\.0\.0\.0|::1?|"
_FIRST_CHANCE_PORT = 32768  # From here on the system hands ports out, so a later listener means nothing.


def named_in(texts: Iterable[str]) -> set[str]:
    """Return the addresses on this machine that the texts spell out."""
    return {f"{host}:{port}" for text in texts for host, _, port in re.findall(ADDRESS, text)}


def in_use(addresses: Iterable[str]) -> list[str]:
    """Return the addresses that are on another machine, or at which something listens here."""
    found, ports = [], None
    for address in sorted(addresses):
        host, _, port = address.rpartition(":")
        if address.startswith("/"):
            is_used = os.path.exists(address)
        elif re.fullmatch(_LOOPBACK, host.strip("[]")) and port.isdigit():
            ports = _listening_ports() if ports is None else ports
            is_used = int(port) in ports
        else:
            is_used = True
        if is_used:
            found.append(address)
    return found


def has_fixed_port(address: str) -> bool:
    port = address.rpartition(":")[2]
    return port.isdigit() and int(port) < _FIRST_CHANCE_PORT


def _listening_ports() -> set[int]:
    if sys.platform == "linux":
        tables = "".join(path.read_text() for path in Path("/proc/net").glob("tcp*"))
        return {int(port, 16) for port in re.findall(r":(\w{4}) \w+:0000 0A ", tables)}
    table = subprocess.run(["/usr/sbin/netstat", "-anp", "tcp"], capture_output=True, text=True, check=True)
    return {int(port) for port in re.findall(r"\.(\d+) +\S+ +LISTEN", table.stdout)}
