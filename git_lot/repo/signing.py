"""Making commits as git would, and SSH signatures."""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from git_lot.repo.files import temporary_directory
from git_lot.repo.git import decode
from git_lot.repo.repository import Repository
from git_lot.repo.tracing import traced
from git_lot.rules.commits import Commit
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.problems import Code, LotError

_LITERAL_KEY = ("key::", "ssh-")


def identity(repo: Repository, role: str = "COMMITTER") -> str:
    """Return `Name <address>` as git has it, from the environment and conditional includes too."""
    reply = repo.git.attempt("var", f"GIT_{role}_IDENT")
    if reply.status:
        hint = 'tell git: git config --global user.name "<name>"; git config --global user.email <address>'
        raise LotError.of(Code.NO_IDENTITY, "git does not know who you are", hint)
    return decode(reply.output).rsplit(" ", 2)[0]


def author_date(repo: Repository) -> str:
    """Return `seconds zone` for a commit that is made now."""
    return repo.git.as_stand_in().text("var", "GIT_AUTHOR_IDENT").rpartition("> ")[2]


def find_author(repo: Repository, text: str) -> str:
    """Return `Name <address>` for git's `--author`, which is that or a pattern for some commit's author."""
    given = text
    if text and ">" not in text:
        search = ("--all", "-1", "-i", "--basic-regexp", "--use-mailmap", f"--author={text}")
        # Not the commits that hold notes, kept work and the stash.
        skipped = ("--exclude=refs/notes/*", "--exclude=refs/lots/*", "--exclude=refs/stash")
        given = decode(repo.git.attempt("log", *skipped, *search, "--no-notes", "--format=%aN <%aE>").output)
    if parts := re.fullmatch(r"([^<>]*)<([^<>]*)>\s*", given):
        git = repo.git.using(GIT_AUTHOR_NAME=parts[1], GIT_AUTHOR_EMAIL=parts[2])
        reply = git.attempt("var", "GIT_AUTHOR_IDENT")
        if not reply.status:
            return decode(reply.output).rsplit(" ", 2)[0]
    message = f"--author '{text}' is not 'Name <address>', and matches no author of a commit"
    raise LotError.of(Code.USAGE, message, 'give both: git lot done --author "<name> <<address>>"')


def write_commit(
    repo: Repository,
    tree: TreeId,
    parent: CommitId | None,
    message: str,
    original: Commit | None,
    *,
    sign: bool = True,
    merged: CommitId | None = None,
) -> CommitId:
    """Write a commit with the author of `original`, or with the user as its author. `merged` is a second parent."""
    git = repo.git
    if original and (author := re.fullmatch(r"(.*?) ?<(.*)> (\d+ [+-]\d+)", original.author)):
        git = git.using(
            GIT_AUTHOR_NAME=author[1], GIT_AUTHOR_EMAIL=author[2], GIT_AUTHOR_DATE=f"@{author[3]}"
        )
    if original and original.raw:
        git = git.configured(f"i18n.commitEncoding={original.encoding}")
    # commit-tree does not read commit.gpgSign.
    signing = ["-S"] if sign and repo.config.enabled("commit.gpgsign") else []
    parents = [word for oid in (parent, merged) if oid for word in ("-p", oid)]
    reply = git.attempt("commit-tree", tree, *parents, *signing, input=os.fsencode(message))
    if reply.status:
        identity(repo)
        if signing and not reply.lack_of_space():
            hint = "check your signer (git config user.signingKey), then run the command again"
            raise LotError.of(Code.SIGNING_FAILED, f"the commit could not be signed: {reply.errors}", hint)
    return CommitId(decode(reply.checked()).strip())


def _keygen(
    *args: str | Path, input: bytes, program: str = "ssh-keygen"
) -> "subprocess.CompletedProcess[bytes]":
    try:
        with traced(f"{program} {args[0]} {args[1]}"):
            return subprocess.run([program, *args], input=input, capture_output=True, check=False)
    except FileNotFoundError:
        raise LotError.of(Code.SIGNING_FAILED, f"'{program}' is not installed", "install OpenSSH") from None


def sign(repo: Repository, payload: bytes, namespace: str) -> str:
    """Sign with the SSH key that git is told to sign with."""
    hint = "an approver must do this, with: git config user.signingKey ~/.ssh/<key>"
    key = repo.config.get("user.signingkey")
    if not key:
        message = "the contract asks for an approver's signature, and you have no key"
        raise LotError.of(Code.UNSIGNED, message, hint)
    with temporary_directory() as directory:
        if key.startswith(_LITERAL_KEY):
            (directory / "key").touch(0o600)
            (directory / "key").write_text(key.removeprefix("key::"))
            key = str(directory / "key")
        program = repo.config.get("gpg.ssh.program") or "ssh-keygen"
        done = _keygen(
            "-Y", "sign", "-n", namespace, "-f", _key_file(repo, key), input=payload, program=program
        )
    if done.returncode:
        raise LotError.of(Code.SIGNING_FAILED, f"signing failed: {decode(done.stderr).strip()}", hint)
    return decode(done.stdout)


def signs_commits_as(repo: Repository, keys: Sequence[str]) -> bool:
    """Return True if git signs commits here with one of the keys. The signer is not run, since it may prompt."""
    key = repo.config.get("user.signingkey") or ""
    if not (keys and repo.config.enabled("commit.gpgsign") and repo.config.get("gpg.format") == "ssh"):
        return False

    def fingerprints(path: str | Path, text: str = "") -> set[bytes]:
        listed = _keygen("-l", "-f", path, input=text.encode()).stdout
        return {line.split()[1] for line in listed.splitlines()}

    is_literal = key.startswith(_LITERAL_KEY)
    own = fingerprints("-", key.removeprefix("key::")) if is_literal else fingerprints(_key_file(repo, key))
    return bool(own & fingerprints("-", "\n".join(keys)))


def _key_file(repo: Repository, key: str) -> Path:
    return repo.git.cwd / os.path.expanduser(key)


def is_signed_by(keys: Sequence[str], payload: bytes, signature: str, namespace: str) -> bool:
    """Return True if one of the keys signed the payload. It asks ssh-keygen, so git's config has no effect."""
    if not keys or not signature:
        return False
    with temporary_directory() as directory:
        signers, signed = directory / "signers", directory / "signature"
        signers.write_text("".join(f"trusted {' '.join(key.split()[:2])}\n" for key in keys))
        signed.write_text(signature, errors="replace")
        options = ("-n", namespace, "-I", "trusted", "-f", signers, "-s", signed)
        return not _keygen("-Y", "verify", *options, input=payload).returncode


def is_commit_signed_by(keys: Sequence[str], commit: Commit) -> bool:
    parts = commit.signed_parts()
    return parts is not None and is_signed_by(keys, *parts, "git")


def has_broken_signature(commit: Commit) -> bool:
    """Return True if the commit carries an SSH signature that does not fit its content, whatever the key."""
    if (parts := commit.signed_parts()) is None:
        return False
    with temporary_directory() as directory:
        signed = directory / "signature"
        signed.write_text(parts[1], errors="replace")
        return bool(_keygen("-Y", "check-novalidate", "-n", "git", "-s", signed, input=parts[0]).returncode)
