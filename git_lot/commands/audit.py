"""`audit`: prove from commits and notes alone what went in, for a range or for a push."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from fnmatch import fnmatchcase
from typing import NamedTuple

from git_lot.commands.context import Context
from git_lot.judging.contracts import trust_in
from git_lot.judging.target import choose_remote, choose_target, short_name
from git_lot.landing.auditor import Auditor
from git_lot.landing.report import report
from git_lot.ledger.receipts import Receipts, fetched_receipts
from git_lot.repo.history import commits_in, ends_of, full_ref_name
from git_lot.repo.refs import refs_below
from git_lot.repo.remote import NOTES
from git_lot.repo.repository import Repository
from git_lot.rules.audits import Audit
from git_lot.rules.ids import CommitId
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.results import collecting

_NO_COMMIT = "0" * 40


class AuditOptions(NamedTuple):
    rerun: bool
    signed: bool
    cluster: str | None  # its address, for a rerun


@contextmanager
def _auditor(context: Context, receipts: Receipts, options: AuditOptions) -> Iterator[Auditor]:
    repo, ledger, progress = context
    with progress.activity("auditing"):
        if not options.rerun:
            yield Auditor(repo, ledger, receipts, None, options.signed)
            return
        # A plain audit, as on every push to a server, does not pay for loading the engine.
        from git_lot.gates.cluster.opening import open_engine
        from git_lot.judging.evaluate import evaluate
        from git_lot.judging.request import Request

        with closing(open_engine(*context, options.cluster)) as engine:
            request = Request(on="landing")
            yield Auditor(
                repo,
                ledger,
                receipts,
                lambda policy, check, into: evaluate(engine, policy, [check], request, into),
                options.signed,
            )


def audit(context: Context, ranges: Sequence[str], options: AuditOptions) -> Audit:
    repo, result, remote = context.repo, Audit(), None
    with collecting(result):
        ends = ends_of(repo, [word for text in ranges for word in _without_zeros(repo, text, result.notes)])
        commits = commits_in(repo, ends)
        if not commits:
            result.notes.append(f"'{' '.join(ranges)}' holds no commit")
        with suppress(LotError):
            remote = choose_remote(repo)
        starts = [repo.resolve(end[1:]).oid for end in ends if end.startswith("^")]
        with _auditor(context, fetched_receipts(repo, commits, remote), options) as auditor:
            result.commits = report(repo, context.progress, auditor.check(commits, starts, result))
    return result


def _without_zeros(repo: Repository, text: str, notes: list[str]) -> list[str]:
    """Return the range to audit where a forge gave forty zeros, for a branch's first push or its deletion."""
    old, dots, new = text.partition("..")
    if dots and new == _NO_COMMIT:
        return [f"{old}..{old}"]
    if not dots or old != _NO_COMMIT:
        return [text]
    new = new.removeprefix(".") or "HEAD"
    commit, name = repo.resolve(new), full_ref_name(repo, new) or "HEAD"
    with suppress(LotError):
        target = choose_target(repo)
        is_other_branch = name not in ("HEAD", target.ref, f"refs/heads/{target.branch}")
        tip = repo.ref(target.ref)
        if tip and (is_other_branch or not repo.is_ancestor(commit.oid, tip)):
            notes.append(f"the branch is new, so the range begins at {target.name}")
            return [f"{tip}..{commit.oid}"]
    notes.append("the branch is new, so the range is its whole history")
    return [commit.oid]


def audit_push(
    context: Context, lines: Iterable[str], branches: Sequence[str], options: AuditOptions
) -> Audit:
    """Audit the `old new ref` lines of a pre-receive hook. Branches that are not guarded are free."""
    repo, result = context.repo, Audit()
    with collecting(result):
        updates = {ref: (old, new) for old, new, ref in map(_parse_update, filter(str.strip, lines))}
        guarded = _guarded(repo, branches, updates)
        for ref in updates.keys() & {NOTES, *guarded}:
            result.add(*_rewrites(repo, *updates[ref], ref))
        if result.problems:
            return result
        notes = updates[NOTES][1] if NOTES in updates and updates[NOTES][1] != _NO_COMMIT else None
        with _auditor(context, Receipts(repo, notes), options) as auditor:
            for old, new in (updates[ref] for ref in guarded if updates[ref][1] != _NO_COMMIT):
                starts = [old] if old != _NO_COMMIT else _guarded_tips(repo, branches)
                commits = commits_in(repo, [new, *(f"^{start}" for start in starts)])
                result.commits += report(repo, context.progress, auditor.check(commits, starts, result))
    return result


def _guarded(repo: Repository, branches: Sequence[str], refs: Iterable[str]) -> list[str]:
    """Return those of the refs that `branches` name; by default, the target."""
    default = (short_name(repo.branch()), trust_in(repo, repo.objects.tree_of(repo.head())).target)
    patterns = [f"refs/heads/{short_name(name)}" for name in branches or default if name]
    return [ref for ref in refs if any(fnmatchcase(ref, pattern) for pattern in patterns)]


def _guarded_tips(repo: Repository, branches: Sequence[str]) -> list[CommitId]:
    """Return the tips of the guarded branches, since a new one may start from any other."""
    tips = refs_below(repo, "refs/heads/")
    return [CommitId(tips[ref]) for ref in _guarded(repo, branches, tips)]


def _parse_update(line: str) -> tuple[CommitId, CommitId, str]:
    if not (found := re.fullmatch(r"([0-9a-f]{40}) ([0-9a-f]{40}) ([^ \r\n]+)\r?\n?", line)):
        hint = "give lines of: OLD NEW REF"
        raise LotError.of(Code.USAGE, "the input is not that of a pre-receive hook", hint)
    return CommitId(found[1]), CommitId(found[2]), found[3]


def _rewrites(repo: Repository, old: CommitId, new: CommitId, ref: str) -> Iterator[Problem]:
    """Yield a problem if the update rewrites or deletes the ref, or replaces a receipt."""
    objects, info = repo.objects, repo.objects.info(new)
    if old == new == _NO_COMMIT:
        return
    if not (info and info.kind == "commit" and (old == _NO_COMMIT or repo.is_ancestor(old, new))):
        hint = "fetch, and build on what is there: git lot land"
        yield Problem(Code.TARGET_REWRITTEN, f"'{ref}' may be neither rewritten nor deleted", hint)
    elif ref == NOTES and old != _NO_COMMIT:
        # Git may move a note to another fan-out.
        changes = objects.diff(objects.tree_of(old), objects.tree_of(new))
        now = {(path.replace("/", ""), entry) for path, _, entry in changes}
        for path, before, _ in changes:
            if before and (path.replace("/", ""), before) not in now:
                message = f"the receipt of {path.replace('/', '')[:10]} may be neither replaced nor removed"
                yield Problem(Code.TARGET_REWRITTEN, message, "push receipts with: git lot land")
