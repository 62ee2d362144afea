"""A commit's parts, and our trailers in its message."""

import re
from collections.abc import Mapping

from msgspec import Struct

from git_lot.rules.digests import seal
from git_lot.rules.ids import CommitId, TreeId

_OURS = r"Lot-(?:Id|Plan|Run|Requirements|Contract|Evidence|Change|Key|Tests-Changed|Revised)"
_TRAILER_WIDTH = 400


class Commit(Struct, frozen=True):
    oid: CommitId
    tree: TreeId
    parents: tuple[CommitId, ...]
    author: str  # `Name <address> seconds zone`
    message: str
    trailers: dict[str, str]  # ours only
    raw: bytes

    def __hash__(self) -> int:
        return hash(self.oid)

    @classmethod
    def parse(cls, oid: str, raw: bytes) -> "Commit":
        header, _, message = raw.decode(errors="surrogateescape").partition("\n\n")
        fields = [line.partition(" ") for line in header.split("\n")]
        parents = tuple(CommitId(value) for name, _, value in fields if name == "parent")
        author = next((value for name, _, value in fields if name == "author"), "")
        trailers = dict(re.findall(rf"^({_OURS}): ([^\r\n]*)", message, re.MULTILINE))
        return cls(CommitId(oid), TreeId(fields[0][2]), parents, author, message, trailers, raw)

    @property
    def parent(self) -> CommitId | None:
        return self.parents[0] if self.parents else None

    @property
    def subject(self) -> str:
        return self.message.strip().partition("\n")[0]

    @property
    def committer(self) -> str:
        """Return `Name <address> seconds zone`."""
        found = re.search(rb"^committer (.*)$", self.raw.partition(b"\n\n")[0], re.MULTILINE)
        return found[1].decode(errors="surrogateescape") if found else ""

    @property
    def committed_at(self) -> int:
        """Return the time of the commit, in seconds since 1970."""
        found = re.search(r"> (\d{1,12}) ", self.committer)
        return int(found[1]) if found else 0

    @property
    def encoding(self) -> str:
        found = re.search(rb"^encoding (\S+)$", self.raw.partition(b"\n\n")[0], re.MULTILINE)
        return found[1].decode(errors="replace") if found else "UTF-8"

    def is_sealed_on(self, parent_tree: TreeId) -> bool:
        return len(self.parents) < 2 and self.trailers.get("Lot-Change") == seal(parent_tree, self.tree)

    def signed_parts(self) -> tuple[bytes, str] | None:
        """Return (what was signed, the signature), if the commit has an SSH signature."""
        header, gap, message = self.raw.partition(b"\n\n")
        found = re.search(rb"\ngpgsig (-----BEGIN SSH SIGNATURE-----(?:\n .*)*)", header)
        if not found:
            return None
        payload = header[: found.start()] + header[found.end() :] + gap + message
        return payload, found[1].replace(b"\n ", b"\n").decode(errors="replace") + "\n"


def mentioned(message: str, key: str) -> list[str]:
    """Return every value of a trailer, also indented or in mid-message, as a forge's squash leaves them."""
    return re.findall(rf"^[ \t]*{key}: (\S+)", message, re.MULTILINE)


def reverted_in(message: str) -> list[str]:
    """Return the commits that a message says it takes back, in the words of `git revert`."""
    return re.findall(r"^[ \t]*This reverts commit ([0-9a-f]{40})\b", message, re.MULTILINE)


def picked_from(message: str) -> list[str]:
    """Return the commits that a message says it is a copy of, in the words of `git cherry-pick -x`."""
    return re.findall(r"^[ \t]*\(cherry picked from commit ([0-9a-f]{40})\)", message, re.MULTILINE)


def pull_request_in(subject: str) -> int | None:
    """Return the number of the pull request that a subject names, in the words of a forge's squash or merge."""
    found = re.search(r"^Merge pull request #(\d{1,9}) |\(#(\d{1,9})\)(?: from \S+ into \S+)?$", subject)
    return int(found[1] or found[2]) if found else None


def without_ours(message: str) -> str:
    """Return the message without our trailers."""
    return re.sub(rf"^{_OURS}: .*\n?", "", message, flags=re.MULTILINE).strip()


def one_line(text: str) -> str:
    # Git rewrites what is not strictly UTF-8 in a message, so that is spelled out.
    if not text.isprintable():
        text = "".join(c if c.isprintable() or c < "\xa1" else ascii(c)[1:-1] for c in text)
    line = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())
    return line if len(line) <= _TRAILER_WIDTH else line[: _TRAILER_WIDTH - 3] + "..."


def with_source(message: str, source: CommitId) -> str:
    """Return the message with the line that `git cherry-pick -x` adds."""
    return _with_last_lines(message.rstrip(), f"(cherry picked from commit {source})\n")


def with_trailers(message: str, trailers: Mapping[str, str]) -> str:
    """Return the message with our trailers. A line of the user's that looks like one is quoted."""
    lines = [line.rstrip() for line in re.split(r"\r\n|\r|\n", message.removeprefix("\ufeff").strip())]
    text = re.sub(rf"^[ \t]*{_OURS}[ \t]*:", r"> \g<0>", "\n".join(lines), flags=re.MULTILINE | re.IGNORECASE)
    return _with_last_lines(text, "".join(f"{key}: {one_line(value)}\n" for key, value in trailers.items()))


def _with_last_lines(text: str, lines: str) -> str:
    _, has_body, last = text.rpartition("\n\n")
    # Git reads only the last paragraph, so the user's own trailers must share it with ours.
    ends_in_trailers = has_body and re.fullmatch(
        r"(?:(?:[\w-]+: |\(cherry picked ).*(?:\n[ \t].*)*\n)+", last + "\n"
    )
    return text + ("\n" if ends_in_trailers else "\n\n") + lines
