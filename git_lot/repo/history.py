"""Questions about commits and refs."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from git_lot.repo.git import decode, line_joined
from git_lot.repo.remote import cut_off, deepen
from git_lot.repo.repository import Repository
from git_lot.rules.commits import Commit
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.problems import Code, LotError

_PAGE = 256  # commits
_DEEPENINGS = 3


def commits_in(repo: Repository, ends: Sequence[str], *options: str) -> list[Commit]:
    """Return a range's commits, oldest first. `ends` are commit ids, with `^` before those to leave out."""
    oids = repo.git.lines(
        "rev-list", "--reverse", "--topo-order", *options, "--stdin", input=line_joined(ends)
    )
    return repo.objects.commits([CommitId(oid) for oid in oids])


def ends_of(repo: Repository, ranges: Sequence[str]) -> list[str]:
    """Return the ends of ranges that the user typed, as `commits_in` takes them."""
    reply = repo.git.attempt("rev-parse", "--revs-only", *ranges, "--")
    ends = [end for end in decode(reply.output).split() if end != "--"]
    are_commits = all(repo.ref(f"{end.lstrip('^')}^{{commit}}") for end in ends)
    if reply.status or not ends or not are_commits or any(word.startswith("-") for word in ranges):
        message = f"'{' '.join(ranges)}' is no range of commits here"
        raise LotError.of(Code.NOT_FOUND, message, "give a range such as v1.0..main")
    return ends


def messages_with(repo: Repository, trailer: str, tip: CommitId, since: str | None) -> dict[CommitId, str]:
    """Return the messages that name this trailer, of the commits in `since..tip`, oldest first."""
    options = ("--reverse", "--fixed-strings", "--format=%H%n%B", "-z", "--no-notes", "--encoding=UTF-8")
    ends = [tip, f"^{since}"] if since else [tip]
    entries = repo.git.records("log", *options, f"--grep={trailer}: ", *ends, "--")
    return {CommitId(entry[:40]): entry[41:] for entry in entries}


def first_commit_with(repo: Repository, tip: CommitId, path: str) -> CommitId | None:
    """Return the oldest commit up to `tip` that has the file."""
    oids = repo.git.lines("rev-list", "--topo-order", tip, "--", f":(literal,top){path}")
    return CommitId(oids[-1]) if oids else None


def pages_of_history(repo: Repository, tip: CommitId) -> Iterator[list[Commit]]:
    """Yield the commits up to `tip`, newest first. A shallow clone is deepened as far as they are asked for."""
    for skipped in count(0, _PAGE):
        page = _page_of_history(repo, tip, skipped)
        yield repo.objects.commits([CommitId(oid) for oid in page])
        if len(page) < _PAGE:
            return


def _page_of_history(repo: Repository, tip: CommitId, skipped: int) -> list[str]:
    for attempt in range(_DEEPENINGS + 1):
        page = repo.git.lines("rev-list", f"--skip={skipped}", f"--max-count={_PAGE}", tip, "--")
        hidden = cut_off(repo).intersection(page)
        if not hidden:
            return page
        if attempt < _DEEPENINGS:
            deepen(repo, None, hidden, _PAGE)
    message = "this shallow clone lacks the history of the last lots"
    raise LotError.of(Code.NOT_FOUND, message, "get it: git fetch --unshallow")


def newest_of(repo: Repository, commits: Sequence[CommitId]) -> CommitId:
    return CommitId(repo.git.lines("merge-base", "--independent", *commits)[0])


def full_ref_name(repo: Repository, revision: str) -> str | None:
    options = ("-q", "--verify", "--symbolic-full-name", "--end-of-options")
    return repo.git.answer("rev-parse", *options, revision) or None


def symbolic_target(repo: Repository, ref: str) -> str | None:
    return repo.git.answer("symbolic-ref", "-q", ref) if repo.ref(ref) else None


def is_valid_ref_name(repo: Repository, ref: str) -> bool:
    return not repo.git.attempt("check-ref-format", ref).status


def first_refs(repo: Repository, prefix: str, count: int) -> list[str]:
    return repo.git.lines("for-each-ref", f"--count={count}", "--format=%(refname)", prefix)


def remote_branches_with(repo: Repository, commits: Iterable[CommitId]) -> list[tuple[str, str]]:
    """Return (remote, branch) for each remote-tracking branch that has any of the commits."""
    containing = [f"--contains={oid}" for oid in commits]
    if not containing or not repo.remotes:
        return []
    refs = repo.git.lines("for-each-ref", "--format=%(refname:lstrip=2)", *containing, "refs/remotes/")
    return [
        (remote, ref.removeprefix(f"{remote}/"))
        for ref in refs
        for remote in repo.remotes
        if ref.startswith(f"{remote}/") and ref != f"{remote}/HEAD"
    ]


def was_ever_at(repo: Repository, ref: str, commit: CommitId) -> bool:
    return commit in repo.git.lines("rev-list", "--walk-reflogs", ref, "--")


def patch(repo: Repository, before: TreeId, after: TreeId, *paths: str) -> str:
    # With --text, so that no attribute can hide a change.
    options = ("-r", "-p", "--text", "--no-ext-diff", "--no-textconv")
    return repo.git.run(
        "diff-tree", *options, before, after, "--", *(f":(literal,top){path}" for path in paths)
    ).decode(errors="replace")


def files_with(repo: Repository, tree: TreeId, words: Iterable[str], ends: Sequence[str]) -> list[str]:
    """Return the tree's files that have one of these endings and hold one of these words."""
    options = ("-lzF", "--full-name", "--no-color", "--no-recurse-submodules", "-f", "-", tree, "--")
    patterns = os.fsencode("\n".join(words))
    reply = repo.git.attempt("grep", *options, *(f":(top)*{end}" for end in ends), input=patterns)
    names = [] if reply.status == 1 else decode(reply.checked()).split("\0")[:-1]
    return [name.partition(":")[2] for name in names]
