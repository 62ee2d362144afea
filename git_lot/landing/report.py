"""What audited commits did to the tests and the contract, and who made, accepted and reviewed that."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import cache
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from git_lot.judging.contracts import read_contract, trust_in
from git_lot.judging.policy import Candidate, Policy
from git_lot.judging.revisions import is_signed
from git_lot.landing.auditor import Checked
from git_lot.ledger.ledger import Ledger
from git_lot.repo.remote import cut_off
from git_lot.repo.repository import Repository
from git_lot.rules.audits import Accepted, Audited, ChangedSetting, ChangedTest, ReportedRevision
from git_lot.rules.commits import mentioned, picked_from, pull_request_in, reverted_in
from git_lot.rules.contract import CONTRACT_PATH
from git_lot.rules.digests import digest
from git_lot.rules.limits import CONFIG_BYTES
from git_lot.rules.problems import LotError
from git_lot.rules.progress import Progress
from git_lot.rules.protection import ProtectedPaths, Role
from git_lot.rules.receipts import Evidence, Review
from git_lot.rules.revisions import Revision
from git_lot.rules.test_edits import replaced_tests
from git_lot.rules.trees import SUBMODULE, Change, Entry
from git_lot.runners.ecosystems import declares_dependencies
from git_lot.runners.suppressions import new_suppressions

T = TypeVar("T")
_READ_AHEAD, _SMALL_BYTES = 10_000, 5_000


def report(repo: Repository, progress: Progress, checked: Sequence[Checked]) -> list[Audited]:
    """Return one row for each audited commit."""
    objects, hidden = repo.objects, cut_off(repo)
    # What a part changes is reported with its whole.
    trees = {
        item.commit.oid: (objects.tree_of(item.base), item.commit.tree)
        for item in checked
        if not item.whole and (item.commit.oid not in hidden or objects.info(item.base or ""))
    }
    objects.load_diffs(trees.values())
    role = _roles(repo, progress, checked)
    small_files = _small_files(repo, [change for pair in trees.values() for change in objects.diff(*pair)])
    rows: dict[str, Audited] = {}
    for item in checked:
        changes = objects.diff(*trees[item.commit.oid]) if item.commit.oid in trees else []
        rows[item.commit.oid] = row = _row(repo, item, changes, role)
        row.suppressions = new_suppressions(objects, changes, role, small_files)
        with suppress(LotError):  # The audit has said what is wrong with its base's contract.
            _add_evidence(repo, item, row)
        for part in item.parts:
            _remove_repeats(row, rows[part.oid])
    return list(rows.values())


def _small_files(repo: Repository, changes: Sequence[Change]) -> dict[str, bytes]:
    """Read the small changed files at once, since asking for each takes longer than searching it."""
    oids = {entry.oid for _, *ends in changes[:_READ_AHEAD] for entry in ends if entry}
    return repo.objects.read_all(oids, _SMALL_BYTES)


def _roles(repo: Repository, progress: Progress, checked: Sequence[Checked]) -> Callable[[str], Role | None]:
    """Return a function that gives a path's role in the suites at either end of the range."""
    protected: set[ProtectedPaths] = set()
    ends = [checked[0].base, checked[-1].commit.oid] if checked else []
    with closing(Ledger(None, repo.state_dir / "logs", progress)) as ledger:
        for end in ends:
            with suppress(LotError):  # The audit has said what is wrong with it.
                tree = repo.objects.tree_of(end)
                policy = Policy(repo, ledger, Candidate(tree=tree, base=end, base_tree=tree))
                protected.update(policy.protected.values())

    @cache
    def role(path: str) -> Role | None:
        roles = {paths.role(path) for paths in protected}
        return next((role for role in (Role.TEST, Role.HARNESS, Role.FIXTURE) if role in roles), None)

    return role


def _row(
    repo: Repository, item: Checked, changes: list[Change], role: Callable[[str], Role | None]
) -> Audited:
    commit, judged = item.commit, item.whole or item
    row = Audited(commit.oid, commit.subject, judged.judgement.verdict, judged.how, item.found_by)
    row.part_of = item.whole.commit.oid if item.whole else None
    row.author, row.committer = (person.rsplit(" ", 2)[0] for person in (commit.author, commit.committer))
    row.reverts, row.picked_from = reverted_in(commit.message), picked_from(commit.message)
    if merged := item.pull_request:
        row.pull_request, row.pull_request_approvers = merged.number, list(merged.approvers)
    else:
        row.pull_request = pull_request_in(judged.commit.subject)
    row.dependencies = [change.path for change in changes if declares_dependencies(change.path)]
    row.plans = mentioned(commit.message, "Lot-Plan")
    reviewers = re.findall(r"^Reviewed-by: *(.+)", commit.message, re.MULTILINE | re.IGNORECASE)
    row.reviews = [Review("", person.strip(), "pass", "") for person in reviewers]
    edited = {path for receipt in item.receipts for path in receipt.evidence.tests_changed}
    for change in changes:
        if change.path == CONTRACT_PATH:
            row.contract = _changed_settings(repo, change)
        elif role(change.path) or change.path in edited:
            row.tests.append(changed_test(repo, change, role(change.path)))
    return row


def _add_evidence(repo: Repository, item: Checked, row: Audited) -> None:
    evidence = [receipt.evidence for receipt in (*item.receipts, *item.inner)]
    revisions: list[Revision] = []
    for one in evidence:
        _add_new(revisions, one.revisions)
        _add_new(row.plans, [one.plan] if one.plan else [])
        _add_new(row.reverts, one.reverts)
        _add_new(row.flaky, one.flaky)
        _add_new(row.reviews, one.reviews)
        _add_new(row.approved_by, [one.approval.by] if one.approval else [])
    for revision in revisions:
        approvers = trust_in(repo, repo.objects.tree_of(item.base)).approvers
        reported = _reported(revision, evidence, approvers)
        (row.waivers if revision.kind == "waive" else row.revisions).append(reported)


def _add_new(known: list[T], more: Iterable[T]) -> None:
    for item in more:
        if item not in known:
            known.append(item)


def _remove_repeats(whole: Audited, part: Audited) -> None:
    """Remove from a branch's row what one of its sealed lots reports in a row of its own."""
    for revision in (*part.revisions, *part.waivers):
        for same in (*whole.revisions, *whole.waivers):
            if replace(same, accepted=revision.accepted) == revision:
                revision.accepted = same.accepted
    of_files = ("tests", "suppressions", "dependencies", "contract")
    for name in ("plans", "reverts", *of_files, "revisions", "waivers", "flaky", "reviews"):
        setattr(whole, name, [item for item in getattr(whole, name) if item not in getattr(part, name)])


def _reported(revision: Revision, evidence: list[Evidence], approvers: tuple[str, ...]) -> ReportedRevision:
    acceptances = [item for one in evidence for item in one.acceptances if item.revision == digest(revision)]
    accepted: list[Accepted] = []
    _add_new(accepted, (Accepted(item.by, item.how) for item in acceptances))
    if is_signed(revision, approvers):
        accepted.insert(0, Accepted(revision.by, "signature"))
    return ReportedRevision(
        kind=revision.kind,
        reason=revision.reason,
        by=revision.by,
        at=revision.at,
        paths=[item.path for item in revision.paths],
        lost=sum(map(len, revision.lost.values())) or sum(revision.fewer.values()),
        waived=[test for tests in revision.waived.values() for test in tests],
        suite=revision.test_command or revision.package,
        accepted=accepted,
    )


def changed_test(repo: Repository, change: Change, role: Role | None) -> ChangedTest:
    """Return what the change does to a protected file, and to which of its tests."""
    path, old, new = change
    if old is None:
        return ChangedTest(path, "added")
    if new is None:
        return ChangedTest(path, "removed")
    if role is not Role.TEST or SUBMODULE in (old.mode, new.mode):
        return ChangedTest(path, "edited")
    names = replaced_tests(*(repo.objects.head(entry.oid, CONFIG_BYTES) for entry in (old, new)))
    return ChangedTest(path, "extended") if names is None else ChangedTest(path, "edited", list(names))


def _changed_settings(repo: Repository, change: Change) -> list[ChangedSetting]:
    old, new = (dict(_settings(repo, entry)) for entry in (change.old, change.new))
    keys = [key for key in old | new if old.get(key) != new.get(key)]
    return [ChangedSetting(key, old.get(key), new.get(key)) for key in keys]


def _settings(repo: Repository, entry: Entry | None) -> Iterator[tuple[str, str]]:
    try:
        yield from _flattened("", msgspec.to_builtins(read_contract(repo, entry)))
    except LotError as error:
        yield "(invalid)", json.dumps(str(error))


def _flattened(key: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and (value or not key):
        for name, inner in value.items():
            yield from _flattened(f"{key}.{name}" if key else name, inner)
    else:
        yield key, json.dumps(value, ensure_ascii=False)
