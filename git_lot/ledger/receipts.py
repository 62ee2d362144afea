"""Finding a commit's receipt among the notes, and holding it to the commit."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from hashlib import sha256

from git_lot.repo.changes import paths_part
from git_lot.repo.git import decode
from git_lot.repo.history import remote_branches_with
from git_lot.repo.refs import notes_on
from git_lot.repo.remote import NOTES, fetch, fetch_missing_blobs, fetched_notes
from git_lot.repo.repository import Repository
from git_lot.rules.commits import Commit, mentioned, one_line
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.limits import RECEIPT_BYTES
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.receipts import MergedPull, Receipt, parse_receipt

# Thousands of notes are searched sooner than they are parsed.
_TREE = rb'"gitTree": ?"(\w{40})"'
_CHANGE = rb'"change": ?"(\w{40})"'
_COMMITS = rb'"commits": ?(\{[^}]*)'
_VALUE = rb': ?"(\w{40})"'
_USUAL_BYTES = 20_000
ASK_FOR_RECEIPT = "have its author push it with its receipt, by 'git lot land --review'"


class Receipts:
    def __init__(self, repo: Repository, pushed: CommitId | None = None) -> None:
        """Search this clone's notes, those fetched from remotes, and `pushed`, which no ref names yet."""
        self._repo = repo
        refs = (NOTES, *map(fetched_notes, repo.remotes))
        self.notes = list(dict.fromkeys(filter(None, (pushed, *map(repo.ref, refs)))))
        self._found: dict[str, list[str]] = {}
        self._loaded: dict[str, bytes] = {}

    def _blobs(self, commit: str) -> list[str]:
        if commit not in self._found:
            places = (notes_on(self._repo, notes, commit) for notes in self.notes)
            self._found[commit] = list(dict.fromkeys(oid for place in places for oid in place.values()))
        return self._found[commit]

    def add(self, commit: CommitId, blob: str) -> None:
        """Register the receipt of a commit that was just made, and has no note yet."""
        self._found[commit] = [blob]

    def take_in(self, notes: Iterable[CommitId]) -> None:
        """Search these notes commits as well, such as those that a fetch has brought."""
        self.notes = list(dict.fromkeys([*self.notes, *notes]))
        self._found = {commit: blobs for commit, blobs in self._found.items() if blobs}
        for cached in (
            "_listed",
            "_all_blobs",
            "_by_digest",
            "_by_subject",
            "_of_pull_requests",
            "changed_paths",
        ):
            vars(self).pop(cached, None)

    def has_note(self, commit: Commit) -> bool:
        return bool(self._blobs(commit.oid))

    def load(self, commits: Iterable[Commit]) -> None:
        """Read the notes of many commits at once."""
        self._load({oid for commit in commits for oid in self._blobs(commit.oid)})

    def _load(self, oids: set[str]) -> None:
        """Read these blobs at once. Large ones wait until they are asked for."""
        if oids:
            fetch_missing_blobs(self._repo, *map(self._repo.objects.tree_of, self.notes))
            self._loaded |= self._repo.objects.read_all(oids - self._loaded.keys(), _USUAL_BYTES)

    def _content(self, oid: str) -> bytes:
        return self._loaded.get(oid) or self._repo.objects.head(oid, RECEIPT_BYTES)

    def blob(self, commit: Commit) -> tuple[str, bytes] | None:
        """Return the id and content of the note that `Lot-Evidence` names.

        Return None if the commit has no note, and raise if it has only other notes.
        """
        fault = ""
        for oid in self._blobs(commit.oid):
            content = self._content(oid)
            if len(content) > RECEIPT_BYTES:
                fault = f"its note is larger than the limit of {RECEIPT_BYTES:,} bytes"
            elif sha256(content).hexdigest() == commit.trailers.get("Lot-Evidence"):
                return oid, content
            else:
                fault = "its note is not the receipt that it names"
        if fault:
            raise mismatch(commit, fault)
        return None

    def of(self, commit: Commit) -> Receipt | None:
        """Return a sealed commit's receipt, after checking it against the commit's tree and trailers."""
        if (found := self.blob(commit)) is None:
            return None
        try:
            receipt = parse_receipt(found[1])
        except ValueError as error:
            raise mismatch(commit, f"its receipt can't be read: {error}") from None
        expected = receipt.trailers(found[1])
        for key in () if expected == commit.trailers else sorted(expected.keys() | commit.trailers.keys()):
            if one_line(expected.get(key, "")) != commit.trailers.get(key, ""):
                raise mismatch(commit, f"its '{key}' does not agree with its receipt")
        return receipt

    def _parsed(self, blobs: Iterable[str]) -> list[Receipt]:
        """Parse these notes. Skip those that can't be read, since anyone may have pushed them."""
        found = []
        for oid in blobs:
            with suppress(ValueError, LotError):
                found.append(parse_receipt(self._content(oid)))
        return found

    def noted_on(self, commits: Iterable[str]) -> list[Receipt]:
        """Return the receipts in the notes on these commits, which need not exist any more."""
        return self._parsed(oid for commit in commits for oid in self._blobs(commit))

    def about(self, subjects: Iterable[str]) -> list[Receipt]:
        """Return the receipts that name one of these trees or change digests, also for a commit in their branch."""
        return self._parsed(dict.fromkeys(oid for key in subjects for oid in self._by_subject.get(key, ())))

    @cached_property
    def changed_paths(self) -> set[str]:
        """Return the `paths_digest` of every change that a receipt names."""
        return set(map(paths_part, self._by_subject))

    @cached_property
    def _by_subject(self) -> dict[str, list[str]]:
        blobs: dict[str, list[str]] = {}
        for oid in self._all_blobs:
            content = self._content(oid)
            keys = re.findall(_TREE, content) + re.findall(_CHANGE, content)
            for commits in re.findall(_COMMITS, content):
                keys += re.findall(_VALUE, commits)
            for key in keys:
                blobs.setdefault(key.decode(), []).append(oid)
        return blobs

    def pull_request_of(self, base_tree: TreeId, tree: TreeId) -> MergedPull | None:
        """Return the pull request as which the queue had the change between these trees merged."""
        found = (receipt.evidence for receipt in self._parsed(self._of_pull_requests.get(tree, ())))
        return next((evidence.pull_request for evidence in found if evidence.base_tree == base_tree), None)

    @cached_property
    def _of_pull_requests(self) -> dict[str, list[str]]:
        """Return the receipts that name a pull request, by their trees. Each is a note on itself."""
        oids = {oid for subject, oid in self._listed if subject == oid}
        self._load(oids)
        blobs: dict[str, list[str]] = {}
        for oid in sorted(oids):
            if b'"pull_request"' in (content := self._content(oid)):
                for tree in re.findall(_TREE, content):
                    blobs.setdefault(tree.decode(), []).append(oid)
        return blobs

    @cached_property
    def _listed(self) -> list[tuple[str, str]]:
        """Return what each note is on, and its blob."""
        objects = self._repo.objects
        listings = (objects.files(objects.tree_of(notes)).split(b"\0")[1:-1] for notes in self.notes)
        records = (decode(record).split(maxsplit=3) for listing in listings for record in listing)
        return [(words[-1].replace("/", ""), words[2]) for words in records if words[1] == "blob"]

    @cached_property
    def _all_blobs(self) -> list[str]:
        oids = {oid for _, oid in self._listed}
        self._load(oids)
        return sorted(oids)

    @cached_property
    def _by_digest(self) -> dict[str, str]:
        return {sha256(self._content(oid)).hexdigest(): oid for oid in self._all_blobs}

    def named_in(self, commits: Sequence[Commit]) -> list[Receipt]:
        """Return the receipts that the messages name, also after a rebase or a squash.

        They prove nothing about these commits; what they carry, such as revisions, is judged afresh.
        """
        blobs = (oid for commit in commits for oid in self._blobs(commit.oid))
        own = {sha256(self._content(oid)).hexdigest(): oid for oid in blobs}
        names = (name for commit in commits for name in mentioned(commit.message, "Lot-Evidence"))
        found = []
        for name in dict.fromkeys(names):
            # Only where the commits' own notes will not do is every note read.
            with suppress(KeyError, ValueError):
                found.append(parse_receipt(self._content(own.get(name) or self._by_digest[name])))
        return found


def fetched_receipts(repo: Repository, commits: Sequence[Commit], remote: str | None = None) -> Receipts:
    """Return the receipts, after fetching those that these commits lack: a plain fetch brings no notes.

    It asks `remote`, and any remote that has a commit which names a receipt.
    """
    receipts = Receipts(repo)
    lacking = [commit for commit in commits if not receipts.has_note(commit)]
    if not lacking:
        return receipts
    named = [commit.oid for commit in lacking if "Lot-Evidence: " in commit.message]
    holders = {remote, *(name for name, _ in remote_branches_with(repo, named[-100:]))}
    for name in holders.intersection(repo.remotes):
        # What is still lacking is then named, or judged afresh.
        with suppress(LotError):
            fetch(repo, str(name), None)
    return Receipts(repo)


def unsealed(commit: Commit, hint: str) -> Problem:
    """Return the problem that says why this commit is not sealed."""
    name = f"{commit.oid[:10]} '{commit.subject}'"
    if len(commit.parents) > 1:
        return Problem(Code.NO_EVIDENCE, f"{name} is a merge, which no lot is", hint, commit=commit.oid)
    if "Lot-Change" not in commit.trailers:
        return Problem(Code.NO_EVIDENCE, f"{name} was not made by 'git lot done'", hint, commit=commit.oid)
    message = f"{name} was amended or rebased after it was sealed"
    return Problem(Code.EVIDENCE_MISMATCH, message, hint, commit=commit.oid)


def mismatch(commit: Commit, reason: str) -> LotError:
    hint = f"judge it afresh: git lot verify --commit {commit.oid[:10]}"
    return LotError(Problem(Code.EVIDENCE_MISMATCH, f"{commit.oid[:10]}: {reason}", hint, commit=commit.oid))
