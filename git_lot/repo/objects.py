"""Reading and writing objects through git, since libgit2 can't open every kind of repository."""

import os
import re
import subprocess
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, NamedTuple, cast

from msgspec import Struct

from git_lot.repo.files import parents_of
from git_lot.repo.git import Git, Reply, decode, line_joined
from git_lot.repo.tracing import traced
from git_lot.rules.commits import Commit
from git_lot.rules.ids import BlobId, CommitId, TreeId
from git_lot.rules.limits import CONFIG_BYTES, MESSAGE_BYTES
from git_lot.rules.problems import Code, LotError
from git_lot.rules.trees import DIRECTORY, EMPTY_TREE, EXECUTABLE, FILE, LINK, SUBMODULE, Change, Entry

RAW_DIFF = ("-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none")
_ABSENT = "000000"
# Old trees hold other spellings, such as 100664 for a plain file.
_MODES = {b"40000": DIRECTORY, b"100775": EXECUTABLE}
_MODES |= {mode.encode(): mode for mode in (DIRECTORY, EXECUTABLE, LINK, SUBMODULE)}

_FEW_OBJECTS = 20  # so few are read sooner by the process that is running already


class Info(NamedTuple):
    oid: str
    kind: str
    size: int


class Objects:
    def __init__(self, git: Git) -> None:
        self._git = git
        self._servers: dict[str, subprocess.Popen[bytes]] = {}
        self._lock = threading.RLock()
        self._listings: dict[str, dict[str, Entry]] = {EMPTY_TREE: {}}
        self._commits: dict[str, Commit] = {}
        self._diffs: dict[tuple[str, str], list[Change]] = {}

    def close(self) -> None:
        # A snapshot that a failed command no longer waits for may still be asking.
        with self._lock:
            for server in self._servers.values():
                server.terminate()
                server.wait()
            self._servers.clear()

    def _ask(self, command: tuple[str, ...], request: bytes) -> tuple[str, IO[bytes]]:
        """Send a request to a git process that stays running. Return its first line, and the stream of the rest."""
        if command[0] not in self._servers:
            with traced(f"start git {' '.join(command)}"):
                self._servers[command[0]] = self._git.start(*command, quiet=True)
        server = self._servers[command[0]]
        sink, source = cast(IO[bytes], server.stdin), cast(IO[bytes], server.stdout)
        try:
            sink.write(request)
            sink.flush()
        except BrokenPipeError:
            pass  # The empty answer below says so.
        if not (line := source.readline()):
            self._servers.pop(command[0]).wait()
            raise self._failure(command[0])
        return decode(line).removesuffix("\n"), source

    def _failure(self, command: str) -> LotError:
        reason = "it could not read or write an object (check the repository: git fsck)"
        return Reply(command, 1, b"", reason, self._git.places()).failure()

    def _look_up(self, verb: str, name: str) -> tuple[Info | None, IO[bytes]]:
        line, source = self._ask(("cat-file", "--batch-command"), os.fsencode(f"{verb} {name}\n"))
        if line.endswith((" missing", " ambiguous")):
            return None, source
        oid, kind, size = line.split()
        return Info(oid, kind, int(size)), source

    def info(self, name: str) -> Info | None:
        """Look up an object. `name` is an object id or a full ref, never a user's text."""
        with self._lock:
            return self._look_up("info", name)[0]

    def read(self, oid: str) -> bytes:
        with self._lock:
            info, source = self._look_up("contents", oid)
            if info is None:
                hint = "run the command again; if it stays missing: git fsck"
                raise LotError.of(Code.GIT_FAILED, f"the object {oid} is missing", hint)
            content = source.read(info.size)
            if not source.read(1):  # Git gives the size first, and ends where it finds damage.
                self._servers.pop("cat-file").wait()
                raise self._failure("cat-file")
            return content

    def head(self, oid: str, limit: int) -> bytes:
        """Return a blob's content, cut one byte past the limit so that the caller can tell."""
        info = self.info(oid)
        if info is None or info.size <= limit:
            return self.read(oid)
        with (
            traced(f"git cat-file blob {oid}"),
            self._git.start("cat-file", "blob", oid, quiet=True) as process,
        ):
            content = cast(IO[bytes], process.stdout).read(limit + 1)
            process.terminate()
        if len(content) <= limit:
            raise self._failure("cat-file")
        return content

    def commit(self, oid: CommitId) -> Commit:
        if oid not in self._commits:
            self._commits[oid] = Commit.parse(oid, self.read(oid))
        return self._commits[oid]

    def read_all(self, oids: Iterable[str], limit: int) -> dict[str, bytes]:
        """Return the content of many objects. Those that are missing or larger than the limit are left out."""
        oids = list(oids)
        if len(oids) < _FEW_OBJECTS:
            return {oid: self.read(oid) for oid in oids if (info := self.info(oid)) and info.size <= limit}
        sizes = map(
            str.split, self._git.lines("cat-file", "--batch-check", "--buffer", input=line_joined(oids))
        )
        wanted = [(words[0], int(words[2])) for words in sizes if len(words) == 3 and int(words[2]) <= limit]
        output = self._git.run(
            "cat-file", "--batch=", "--buffer", input=line_joined(oid for oid, _ in wanted)
        )
        found, at = {}, 1  # Each object has a newline before and after it.
        for oid, size in wanted:
            found[oid] = output[at : at + size]
            at += size + 2
        return found

    def commits(self, oids: Sequence[CommitId]) -> list[Commit]:
        if len(oids) > 50:
            raws = self.read_all((oid for oid in oids if oid not in self._commits), MESSAGE_BYTES)
            self._commits |= {oid: Commit.parse(oid, raw) for oid, raw in raws.items()}
        return [self.commit(oid) for oid in oids]

    def tree_of(self, commit: CommitId | None) -> TreeId:
        return self.commit(commit).tree if commit else EMPTY_TREE

    def tree(self, oid: TreeId) -> "StoredTree":
        return StoredTree(self, oid)

    def listing(self, oid: TreeId) -> dict[str, Entry]:
        if oid not in self._listings:
            found = re.findall(rb"(\d+) ([^\0]+)\0(.{20})", self.read(oid), re.DOTALL)
            self._listings[oid] = {
                decode(name): Entry(_MODES.get(mode, FILE), raw.hex()) for mode, name, raw in found
            }
        return self._listings[oid]

    def files(self, tree: TreeId) -> bytes:
        """Return `mode type oid<TAB>path` for every file, each with a NUL before and after."""
        return b"\0" + self._git.run("ls-tree", "-r", "-z", "--full-tree", tree)

    def diff(self, old: TreeId, new: TreeId) -> list[Change]:
        if old == new:
            return []
        if (old, new) not in self._diffs:
            self._diffs[old, new] = _by_path(self._changes(old, new))
        return self._diffs[old, new]

    def _changes(self, old_tree: TreeId, new_tree: TreeId) -> Iterator[Change]:
        """Yield the differences, entering only directories that differ. `git diff-tree` would read the whole index."""
        pending = [("", old_tree, new_tree)]
        while pending:
            prefix, old_tree, new_tree = pending.pop()
            before, after = self.listing(old_tree), self.listing(new_tree)
            for name in {name for name, _ in before.items() ^ after.items()}:
                old, new = before.get(name), after.get(name)
                if _subtree(old) != _subtree(new):
                    pending.append((f"{prefix}{name}/", _subtree(old), _subtree(new)))
                if _file(old) or _file(new):
                    yield Change(prefix + name, _file(old), _file(new))

    def load_diffs(self, pairs: Iterable[tuple[TreeId, TreeId]]) -> None:
        """Work out many diffs in one process, for `diff` to return."""
        wanted = [pair for pair in dict.fromkeys(pairs) if pair[0] != pair[1] and pair not in self._diffs]
        request = line_joined(f"{old} {new}" for old, new in wanted)
        records = self._git.records("diff-tree", "--stdin", *RAW_DIFF, input=request) if wanted else []
        found: dict[tuple[str, str], list[Change]] = {}
        for record, path in zip(records[::2], records[1::2], strict=True):
            *headings, summary = record.split("\n")
            if headings:
                changes = found[headings[-1][:40], headings[-1][41:]] = []
            changes.append(_parse_change(summary, path))
        self._diffs |= {pair: _by_path(changes) for pair, changes in found.items()}

    def write_blob(self, content: bytes) -> BlobId:
        return BlobId(self._git.text("hash-object", "-w", "--no-filters", "--stdin", input=content))

    def edit(self, tree: TreeId, entries: Mapping[str, Entry | None]) -> TreeId:
        """Return the tree with these paths set, or removed where None. Links are replaced, never written through."""
        if not entries:
            return tree
        listings = {"": dict(self.listing(tree))}
        for path in sorted(parents_of(entries).union(entries) - {""}):
            directory, _, name = path.rpartition("/")
            if directory not in listings:
                parent, _, own_name = directory.rpartition("/")
                listings[directory] = dict(self.listing(_subtree(listings[parent].get(own_name))))
            if entry := entries.get(path):
                listings[directory][name] = entry
            elif path in entries and _file(listings[directory].get(name)):
                del listings[directory][name]
        for directory in sorted(listings.keys() - {""}, reverse=True):
            parent, _, name = directory.rpartition("/")
            if listings[directory]:
                listings[parent][name] = Entry(DIRECTORY, self._write_tree(listings[directory]))
            elif not _file(listings[parent].get(name)):
                listings[parent].pop(name, None)
        return self._write_tree(listings[""])

    def _write_tree(self, listing: dict[str, Entry]) -> TreeId:
        if not listing:
            return EMPTY_TREE
        kinds = {DIRECTORY: "tree", SUBMODULE: "commit"}
        rows = "".join(
            f"{mode} {kinds.get(mode, 'blob')} {oid}\t{name}\0" for name, (mode, oid) in listing.items()
        )
        with self._lock:
            oid = self._ask(("mktree", "-z", "--missing", "--batch"), os.fsencode(rows + "\0"))[0]
        self._listings[oid] = listing
        return TreeId(oid)


def _subtree(entry: Entry | None) -> TreeId:
    return TreeId(entry.oid) if entry and entry.mode == DIRECTORY else EMPTY_TREE


def _file(entry: Entry | None) -> Entry | None:
    return entry if entry and entry.mode != DIRECTORY else None


def _by_path(changes: Iterable[Change]) -> list[Change]:
    """Sort the changes. Git's order differs for names that are not UTF-8, and stored digests go by this one."""
    return sorted(changes, key=lambda change: change.path)


def _parse_change(summary: str, path: str) -> Change:
    old_mode, new_mode, old, new, _ = summary[1:].split()
    return Change(
        path,
        None if old_mode == _ABSENT else Entry(old_mode, old),
        None if new_mode == _ABSENT else Entry(new_mode, new),
    )


def parse_changes(records: list[str]) -> list[Change]:
    return [_parse_change(summary, path) for summary, path in zip(records[::2], records[1::2], strict=True)]


class StoredTree(Struct, frozen=True):
    """A tree in the object store, as `rules.trees.Tree`."""

    objects: Objects
    oid: TreeId

    def entry(self, path: str) -> Entry | None:
        if not path:
            return Entry(DIRECTORY, self.oid)
        directory, _, name = path.rpartition("/")
        return self.listing(directory).get(name)

    def listing(self, directory: str = "") -> Mapping[str, Entry]:
        listing = self.objects.listing(self.oid)
        for name in directory.split("/") if directory else ():
            listing = self.objects.listing(_subtree(listing.get(name)))
        return listing

    def read(self, path: str) -> bytes | None:
        entry = self.entry(path)
        if entry is None or entry.mode in (DIRECTORY, SUBMODULE):
            return None
        return self.objects.head(entry.oid, CONFIG_BYTES)

    def with_mode(self, mode: str) -> list[str]:
        """Return the paths of all files that have this mode."""
        paths = re.findall(rb"\x00%s [^\t]*\t([^\0]*)" % mode.encode(), self.objects.files(self.oid))
        return [decode(path) for path in paths]
