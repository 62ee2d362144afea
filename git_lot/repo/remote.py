"""Fetching and pushing."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from git_lot.repo.files import is_full
from git_lot.repo.git import NO_SPACE, Reply, decode, line_joined, without_credentials
from git_lot.repo.repository import Repository
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.problems import Code, LotError

NOTES = "refs/notes/lot"
_FETCH = ("fetch", "-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")


def fetched_notes(remote: str) -> str:
    return f"refs/lots/remotes/{remote}/lot"


def tracking_ref(remote: str, branch: str) -> str:
    return f"refs/remotes/{remote}/{branch}"


def _failure(remote: str, reply: Reply) -> LotError:
    hint = f"check that you can reach it (git ls-remote {remote}), then run the command again"
    message = f"git {reply.command} with '{remote}' failed: {reply.errors}"
    return reply.lack_of_space() or LotError.of(Code.REMOTE_FAILED, message, hint)


def _output(remote: str, reply: Reply) -> str:
    """Return what a command that talked to the remote printed, or raise if it failed."""
    if reply.status:
        raise _failure(remote, reply)
    return decode(reply.output)


def full_remote(repo: Repository, remote: str, reply: Reply) -> LotError | None:
    """Return an error if the upload failed because the remote could not store it."""
    url = repo.git.attempt("remote", "get-url", "--push", remote).output.strip()
    place = without_credentials(decode(url)) or remote
    said = f"{reply.errors}\n{decode(reply.output)}".strip()
    # Git gives no reason when it can't make the directory for incoming objects.
    is_said = NO_SPACE.search(said) or "unable to create temporary object directory" in said
    if not is_said and not is_full(repo.git.cwd / place.removeprefix("file://")):
        return None
    hint = "have some space freed there, then run the command again"
    return LotError.of(
        Code.STORAGE, f"'{remote}' has no space left in '{place}': {reply.errors[-2000:]}", hint
    )


def fetch(repo: Repository, remote: str, branch: str | None, *options: str) -> CommitId | None:
    """Fetch the receipts and the branch, and return its tip; None if the remote has no such branch."""
    # A pattern, because a plain refspec is an error until the first receipt is there.
    refspecs = [f"+{NOTES}*:{fetched_notes(remote)}*"]
    refspecs += [f"+refs/heads/{branch}:{tracking_ref(remote, branch)}"] if branch else []
    options = ("--prune", "--no-prune-tags", "--refmap=", *options)
    for _ in range(5):
        reply = repo.git.attempt(*_FETCH, *options, remote, *refspecs)
        if not reply.status:
            return repo.ref(tracking_ref(remote, branch)) if branch else None
        if branch and "couldn't find remote ref" in reply.errors:
            return fetch(repo, remote, None)
        if not branch and reply.status == 1 and not reply.errors:
            return None  # Nothing matched.
        # Another fetch in this clone was quicker.
        if "cannot lock ref" not in reply.errors and "fetching ref" not in reply.errors:
            break
    raise _failure(remote, reply)


def fetch_commits(repo: Repository, remote: str, commits: Mapping[str, CommitId]) -> bool:
    """Fetch those of the commits that are not here, into no ref of ours. Return True if all are here then.

    Each is asked for by its key: a ref of the remote, or its own id.
    """
    if lacking := [name for name, commit in commits.items() if not repo.objects.info(commit)]:
        repo.git.attempt(*_FETCH, "--refmap=", remote, *lacking)
    return all(map(repo.objects.info, commits.values()))


def refs_there(repo: Repository, remote: str, *patterns: str) -> dict[str, CommitId]:
    """Return the refs that the remote has now with these full names, in which `*` is any text."""
    output = _output(remote, repo.git.attempt("ls-remote", remote, *patterns))
    lines = (line.split("\t") for line in output.split("\n")[:-1])
    return {ref: CommitId(oid) for oid, ref in lines if any(fnmatchcase(ref, one) for one in patterns)}


def urls_of(repo: Repository, remote: str, *, push: bool) -> list[str]:
    """Return the URL that git uses, then the configured one; `insteadOf` can make them differ."""
    used = repo.git.text("remote", "get-url", *(["--push"] if push else []), "--", remote)
    push_url = repo.config.get(f"remote.{remote}.pushurl") if push else None
    return [used, push_url or repo.config.get(f"remote.{remote}.url") or used]


def default_branch(repo: Repository, remote: str) -> str | None:
    """Ask the remote which branch its HEAD is on."""
    output = _output(remote, repo.git.attempt("ls-remote", "--symref", remote, "HEAD"))
    found = re.search(r"^ref: refs/heads/(\S+)\tHEAD", output, re.MULTILINE)
    return found[1] if found else None


def fetch_target(repo: Repository, remote: str, branch: str) -> CommitId | None:
    """Fetch like `fetch`, but only the tip if a shallow clone never had the branch."""
    is_new = repo.is_shallow and not repo.ref(tracking_ref(remote, branch))
    return fetch(repo, remote, branch, *(["--depth=1"] if is_new else []))


def cut_off(repo: Repository) -> set[CommitId]:
    """Return the commits whose parents a shallow clone hides, even if it has them."""
    listed = map(CommitId, decode(repo.shallow_file() or b"").split())
    return {oid for oid in listed if repo.objects.info(oid) and repo.objects.commit(oid).parents}


def deepen(repo: Repository, remote: str | None, commits: Iterable[str], depth: int) -> None:
    """Try to fetch more history below these shallow commits, from `remote` first."""
    for name in sorted(repo.remotes, key=lambda name: name != remote):
        # Each on its own, since a remote may have only some of them.
        for oid in commits:
            if oid in cut_off(repo):
                repo.git.attempt(*_FETCH, f"--deepen={depth}", "--refmap=", name, oid)


def connect(repo: Repository, remote: str | None, tip: CommitId | None, commit: CommitId) -> None:
    """Deepen a shallow clone until it shows the commit's parent, and its merge base with the tip."""
    for depth in (16, 256, 4096, 1 << 30, 0):
        edge = cut_off(repo)
        apart = repo.git.lines("rev-list", f"{tip}...{commit}" if tip else commit, "--") if edge else []
        if not (hidden := edge & {*apart, commit}):
            return
        if depth:
            deepen(repo, remote, hidden, depth)
    message = f"this shallow clone lacks the history of {commit[:10]}"
    raise LotError.of(Code.NOT_FOUND, message, "get it: git fetch --unshallow")


def push(
    repo: Repository, remote: str, ref: str, new: CommitId | None, old: CommitId | None
) -> LotError | None:
    """Move the remote's ref from `old` to `new`; None is no ref. A failure is returned: it may be a lost race."""
    options = ("--porcelain", "--no-verify", "--no-follow-tags", "--recurse-submodules=no")
    git = repo.git.configured(f"remote.{remote}.mirror=false")
    reply = git.attempt(
        "push", *options, f"--force-with-lease={ref}:{old or ''}", remote, f"{new or ''}:{ref}"
    )
    if not reply.status:
        return None
    if error := full_remote(repo, remote, reply):
        return error
    refusal = re.search(r"^!\t\S+\t\[(?:remote )?rejected\] ?(.*)", decode(reply.output), re.MULTILINE)
    if not refusal:
        return _failure(remote, reply)
    said = [line.rstrip() for line in reply.errors.splitlines() if line.startswith("remote:")]
    message = "\n".join([f"'{remote}' refused '{ref}' {refusal[1]}", *said[-40:]])
    hint = "do as the remote says; if it takes only pull requests: git lot land --review"
    # The remote was at work on the same ref for someone else.
    is_race = re.search(r"stale info|failed to (update|lock)|incorrect old value|already exists", refusal[1])
    return LotError.of(Code.RACE_LOST if is_race else Code.PUSH_REJECTED, message, hint)


def fetch_missing_blobs(repo: Repository, *trees: TreeId) -> None:
    """Fetch in one request what a partial clone lacks of these trees; our own repositories can't ask for it."""
    promisors = [name for name in repo.remotes if repo.config.enabled(f"remote.{name}.promisor")]
    if not promisors:
        return
    for tree in trees:
        repo.objects.listing(tree)  # A treeless clone gets the whole tree by this, without its blobs.
    listed = repo.git.lines("rev-list", "--objects", "--missing=print", "--no-object-names", *trees, "--")
    if wanted := line_joined(line[1:] for line in listed if line.startswith("?")):
        git, remote = repo.git.configured("fetch.negotiationAlgorithm=noop"), promisors[0]
        _output(remote, git.attempt(*_FETCH, "--filter=blob:none", "--stdin", remote, input=wanted))
