"""Rewrites the paths in links, scripts and variables that name a worktree, so that they name the checkout."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

# Where installers write absolute paths: scripts and shims, editable installs, and their metadata.
_HOLDS_PATHS = (
    r"(/bin|/\.bin)/[^/]+$|/site-packages/([^/]+\.(pth|egg-link)|_[^/]*\.py|[^/]+/direct_url\.json)$"
)
_SCRIPT_BYTES = 1_000_000
_SHEBANG_BYTES = 127


class PathMap:
    """Maps old directories to new ones. The longest match wins, so one that is mapped to itself is left alone."""

    def __init__(self, moved: Mapping[Path, Path]) -> None:
        longest_first = sorted(moved, key=lambda old: -len(str(old)))
        self.directories = {str(old): str(moved[old]) for old in longest_first}
        olds = "|".join(map(re.escape, self.directories))
        self._pattern = re.compile(rf"(?:(?<![\w./-])|(?<=file://))(?:{olds})(?![\w.+@~-])")

    def apply(self, text: str) -> str:
        """Return the text with each old directory that it names replaced."""
        return self._pattern.sub(lambda found: self.directories[found[0]], text)


def relocate(directory: Path, source: Path, seen_at: Path, path_map: PathMap) -> None:
    """Correct the entries of one directory that was copied from `source` and will be seen at `seen_at`."""
    with os.scandir(directory) as listing:
        entries = list(listing)
    for entry in entries:
        if entry.is_symlink():
            relink(Path(entry.path), source, seen_at, path_map)
        elif re.search(_HOLDS_PATHS, f"{seen_at}/{entry.name}") and entry.is_file():
            _rewrite(Path(entry.path), path_map)


def relink(link: Path, source: Path, seen_at: Path, path_map: PathMap) -> None:
    """Correct a link that was copied from the directory `source` and will be seen in `seen_at`."""
    text = os.readlink(link)
    if link.name.startswith("python") and os.path.isabs(text):
        return  # an interpreter stays where it is, even in a worktree
    old = os.path.normpath(source / text)
    new = path_map.apply(old)
    if new == old and path_map.apply(real := os.path.realpath(old)) != real:
        new = path_map.apply(real)  # `npm link` comes back to the worktree by way of the global directory
    if new != os.path.normpath(seen_at / text):
        link.unlink()
        link.symlink_to(new)


def _rewrite(path: Path, path_map: PathMap) -> None:
    status = path.stat()
    if status.st_size > _SCRIPT_BYTES:
        return
    old = os.fsdecode(path.read_bytes())
    if "\0" in old or (new := path_map.apply(old)) == old:
        return
    first, _, rest = new.partition("\n")
    found = re.fullmatch(r"#!(.*/python[\d.]*)( .*)?", first)
    if found and not old.startswith(first) and (" " in found[1] or len(first) > _SHEBANG_BYTES):
        # The kernel can't start this line, so do as pip does.
        new = f"""#!/bin/sh\n'''exec' {shlex.quote(found[1])}{found[2] or ""} "$0" "$@"\n' '''\n{rest}"""
    path.unlink()
    path.write_bytes(os.fsencode(new))
    path.chmod(status.st_mode)
