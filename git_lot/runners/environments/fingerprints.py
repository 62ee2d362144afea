"""A digest of all that a gate borrows, and what has changed since it had an earlier one."""

import os
from pathlib import Path

from git_lot.rules.digests import digest
from git_lot.runners.environments import pythons
from git_lot.runners.environments.dependencies import Dependencies
from git_lot.runners.environments.files import is_directory, names_in
from git_lot.runners.environments.scanning import Scanner

States = dict[bytes, bytes]  # by the path of a file, or of a directory for its own entries
_PREPARED = b""
_SOURCE = b"\0source"  # after a borrowed path: the state is where it is borrowed from


def fingerprint(scanner: Scanner, needed: Dependencies) -> str:
    borrowed = [(part.path, scanner.state(part)) for item in needed.borrowed for part in item.parts]
    # These names hold the versions; edits in place are not seen here.
    host_packages = [(str(site), pythons.distributions(site)) for site in needed.host_sites]
    return digest([borrowed, [command.key for command in needed.installs], host_packages])


def _states(scanner: Scanner, needed: Dependencies) -> States:
    """Return what goes into the fingerprint, in enough detail to name a change."""
    states = {_PREPARED: "".join(command.key for command in needed.installs).encode()}
    for site in needed.host_sites:
        states |= {bytes(site / name): b"" for name in pythons.distributions(site)}
    for part in (part for item in needed.borrowed for part in item.parts):
        top = os.fsencode(part.path)
        states[top + _SOURCE] = bytes(part.source)
        if part.source.is_dir():
            states |= {top + path[1:]: listing for path, listing in scanner.scan(part).listings.items()}
        else:
            states[top] = digest(scanner.state(part)).encode()
    return states


def remembered_fingerprint(scanner: Scanner, needed: Dependencies) -> str:
    """Return the fingerprint, and keep what `describe_change` needs to compare with it later."""
    found = fingerprint(scanner, needed)
    if not scanner.memo_file(found).exists():
        scanner.memo(found, States, lambda: _states(scanner, needed))
    return found


def describe_change(scanner: Scanner, needed: Dependencies, earlier_fingerprint: str) -> str:
    """Name a file or package that has changed since the earlier fingerprint."""
    memo = scanner.memo_file(earlier_fingerprint)
    if not memo.exists():
        return "the borrowed files changed"
    before, now = scanner.memo(earlier_fingerprint, States, dict), _states(scanner, needed)
    if before.get(_PREPARED) != now[_PREPARED] and needed.installs:
        return "its dependencies were prepared anew"
    for path, source in now.items():
        if path.endswith(_SOURCE) and before.get(path, source) != source:
            return f"it now borrows '{os.fsdecode(source)}', not '{os.fsdecode(before[path])}'"
    if added_or_removed := before.keys() ^ now.keys():
        # A package's metadata says most, and a new path more than one that is gone.
        path = min(
            added_or_removed, key=lambda at: (not at.endswith(b".dist-info"), at not in now, len(at), at)
        )
        return f"'{os.fsdecode(path)}' {'is new' if path in now else 'is gone'}"
    changed = os.fsdecode(next((path for path in now if path and before[path] != now[path]), b""))
    if not changed:
        return "the borrowed files changed"
    root = next((item.root for item in needed.borrowed if Path(changed).is_relative_to(item.path)), Path("/"))
    folder, then = root / changed, memo.stat().st_mtime_ns
    files = [name for name in names_in(folder) if not is_directory(folder / name)]
    newer = [name for name in files if (folder / name).lstat().st_ctime_ns > then]
    newer.sort(key=lambda name: (folder / name).lstat().st_nlink > 1)  # That may only have got another link.
    return f"'{os.path.join(changed, *newer[:1])}' changed"
