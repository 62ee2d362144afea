"""Having the forge merge a judged pull request, and checking that it made the tree that was judged."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from git_lot.gates.engine import Engine
from git_lot.judging.target import Target, no_target
from git_lot.landing.forges.client import ForgeError
from git_lot.landing.forges.forge import QUEUES_STATUS, Forge, MergeStyle
from git_lot.landing.merge_queue import lock
from git_lot.landing.merge_queue.admission import (
    FORGE_SAYS,
    Admission,
    Held,
    IsNext,
    Waits,
    WaitsForCheck,
    refusal,
)
from git_lot.landing.merge_queue.notices import PASSED, Notices
from git_lot.landing.merge_queue.pulls import LINEAR_STYLES, JudgedPull, QueuedPull, text_below_title, titled
from git_lot.landing.merge_queue.updating import REBASING_STYLES, merged_by_forge, write_update
from git_lot.landing.publishing import Publisher
from git_lot.ledger.rewritten import findable
from git_lot.repo import remote as remotes
from git_lot.repo.history import commits_in
from git_lot.repo.refs import add_notes
from git_lot.rules.commits import Commit
from git_lot.rules.ids import CommitId
from git_lot.rules.problems import Code, LotError
from git_lot.rules.receipts import MergedPull, Receipt, parse_receipt

# Both forges work out in the background whether a pull request can be merged, after each push.
_NOT_READY = re.compile("try again later|branch was modified|not mergeable|head out of date", re.IGNORECASE)
_BEHIND = re.compile("is behind|branch is out of date|not up.to.date", re.IGNORECASE)
_WRONG_STYLE = re.compile(r"merge (method|commits)|(squash|rebase) merges", re.IGNORECASE)
_FOR_CHECKS = re.compile("status check", re.IGNORECASE)


class Changed(Exception):
    """The target or the pull request has changed since it was judged."""


class MergedUnchecked(LotError):
    """The forge has merged the pull request, but the target does not show the tree that was judged."""


class OutcomeUnknown(LotError):
    """The forge was asked to merge, and could not be reached since."""


def _tries_until(deadline: float) -> Iterator[None]:
    """Yield at once, and again after growing pauses until the deadline."""
    pause = 0.1
    yield
    while time.monotonic() + pause < deadline:
        time.sleep(pause)
        pause = min(1.5 * pause, 4)
        yield


class Merger:
    def __init__(
        self, engine: Engine, forge: Forge, target: Target, admission: Admission, notices: Notices
    ) -> None:
        self._repo, self._progress, self._forge = engine.repo, engine.progress, forge
        self._target, self._remote = target, target.remote or ""
        self._admission, self._rules, self._notices = admission, admission.rules, notices

    def fetch_tip(self) -> CommitId:
        if tip := remotes.fetch_target(self._repo, self._remote, self._target.branch):
            return tip
        raise no_target(f"there is no branch '{self._target.name}'")

    def merge(self, judged: JudgedPull, tip: CommitId) -> Commit:
        """Have the pull request merged, and return the target's new commit. Raise `Changed`, or why it can't be."""
        while True:
            style = self._style(judged)
            if self._needs_update(judged, style, tip):
                self._update(judged, style, tip)
            try:
                return self._merge_as_it_is(judged, style, tip)
            except ForgeError as error:
                if error.is_unanswered or error.affects_all_requests:
                    raise
                self._require_unchanged(judged.queued, tip)
                if not self._learn_from(error.said, judged.queued, style):
                    raise self._explained(error) from None

    def add_receipt(self, judged: JudgedPull, merged: Commit) -> None:
        """Note the receipt on the target's new commit, if that is still sealed by it."""
        expected = self._repo.objects.commit(judged.sealed[-1].commit)
        if merged.trailers == expected.trailers and self._repo.is_sealed(merged):
            self._send({merged.oid: judged.sealed[-1].receipt})

    def _learn_from(self, said: str, queued: QueuedPull, style: MergeStyle) -> bool:
        """Take in a rule that the forge shows only by refusing. Return False if the refusal shows no new one."""
        rules = self._rules
        # GitHub says of a branch that is behind only that its checks are missing.
        is_behind = _BEHIND.search(said) or self._forge.pull(queued.pull.number).mergeable_state == "behind"
        if is_behind and not rules.needs_up_to_date:
            rules.needs_up_to_date = True
        elif QUEUES_STATUS in said and not rules.requires(QUEUES_STATUS):
            rules.checks.append(QUEUES_STATUS)
        elif _WRONG_STYLE.search(said) and len(rules.styles) > 1:
            rules.styles.remove(style)
        else:
            return False
        return True

    def _explained(self, error: ForgeError) -> Exception:
        if _FOR_CHECKS.search(error.said):
            return Held(FORGE_SAYS + error.said)
        if error.names_permission:
            return error
        return refusal(error.said or f"it answered {error.status}")

    def _style(self, judged: JudgedPull) -> MergeStyle:
        """Choose how to merge. A fast-forward keeps the judged commits, and a squash keeps their tree and seal."""
        wanted: tuple[MergeStyle, ...] = ("squash", "merge", *REBASING_STYLES)
        if len(judged.sealed) > 1:
            wanted = (*LINEAR_STYLES, *wanted)
        if judged.sealed[-1].commit == judged.queued.pull.head.sha:
            wanted = ("fast-forward-only", *wanted)
        return next(style for style in wanted if style in self._rules.styles)

    def _needs_update(self, judged: JudgedPull, style: MergeStyle, tip: CommitId) -> bool:
        queued = judged.queued
        if queued.change.base != tip:
            self._rules.needs_up_to_date |= queued.pull.mergeable_state == "behind"
            if self._rules.needs_up_to_date or queued.pull.mergeable_state == "dirty":
                return True
        judged_tree = self._repo.objects.tree_of(judged.sealed[-1].commit)
        return merged_by_forge(self._repo, queued, style, tip) != judged_tree

    def _update(self, judged: JudgedPull, style: MergeStyle, tip: CommitId) -> None:
        """Bring the branch up to date, and wait a while for the checks that this starts."""
        repo, pull = self._repo, judged.queued.pull
        self._require_unchanged(judged.queued, tip)
        if pull.is_from_fork:
            self._update_fork(judged.queued, style, tip)
        else:
            self._send({blob: blob for _, blob in judged.sealed})  # A rebased lot names its new receipt.
            new = write_update(repo, judged, style, tip, self._target.branch)
            if error := remotes.push(repo, self._remote, f"refs/heads/{pull.head.ref}", new, pull.head.sha):
                raise Changed if error.code is Code.RACE_LOST else refusal(f"it needs an update, but {error}")
            if repo.objects.commit(new).parents == (tip,) and judged.queued.change.commits[1:]:
                self._notices.folded(pull)
        self._notices.left_out(judged.queued)
        with self._progress.activity(f"waiting for the checks of #{pull.number}"):
            judged.queued = self._admitted_again(judged.queued, style, tip)
        if judged.queued.change.base != tip or self._needs_update(judged, style, tip):
            raise Changed

    def _update_fork(self, queued: QueuedPull, style: MergeStyle, tip: CommitId) -> None:
        try:
            self._forge.update_branch(queued.pull, by_rebase=style in REBASING_STYLES)
        except ForgeError as error:
            if error.is_unanswered or error.affects_all_requests:
                raise
            self._require_unchanged(queued, tip)
            reason = f"it can't update the fork's branch ({error.said or error.status})"
            raise refusal(f"{reason}, so its author has to, or to allow edits by maintainers") from None

    def _admitted_again(self, queued: QueuedPull, style: MergeStyle, tip: CommitId) -> QueuedPull:
        waits, old_head = Waits("the forge has not yet taken in its update"), queued.pull.head.sha
        for _ in _tries_until(time.monotonic() + lock.LEASE / 2):
            queued.pull = now = self._forge.pull(queued.pull.number)
            if now.head.sha == old_head:
                continue
            try:
                return self._admission.admit(now, tip)
            except (WaitsForCheck, IsNext) as error:
                must_stay_ahead = self._rules.needs_up_to_date or style == "fast-forward-only"
                waits = IsNext(str(error)) if must_stay_ahead else error
                self._notices.waits(now, waits)
        raise waits

    def _merge_as_it_is(self, judged: JudgedPull, style: MergeStyle, tip: CommitId) -> Commit:
        queued, expected = judged.queued, self._repo.objects.commit(judged.sealed[-1].commit)
        self._send(self._receipts(judged))  # First, so that a kill loses none.
        with (
            self._progress.activity(f"merging #{queued.pull.number}"),
            lock.turn_to_merge(self._repo, self._progress, self._target, tip) as is_our_turn,
        ):
            if not is_our_turn:
                raise Changed
            began = time.monotonic()
            try:
                self._request_merge(queued, style, expected, tip, began + lock.LEASE / 2)
            except ForgeError as error:
                # The forge may finish a merge after its answer was lost, so the lock is kept while we look.
                patience = began + lock.LEASE * 0.9 if error.is_unanswered else 0
                if not self._is_merged(queued, expected, tip, patience):
                    raise
        return self._merged_as(queued, expected, tip)

    def _receipts(self, judged: JudgedPull) -> dict[str, str]:
        """Return the notes to push before the merge. One whose commit the forge will make anew is a note on itself.

        Each receipt has a copy that names the pull request, and that `audit` finds by its trees.
        """
        objects, queued = self._repo.objects, judged.queued
        merged_as, notes = MergedPull(queued.pull.number, tuple(queued.approvers)), {}
        for commit, blob in judged.sealed:
            notes[commit if commit in queued.oids else blob] = blob
            receipt = parse_receipt(objects.read(blob))
            if len(judged.sealed) == 1:
                receipt = findable(self._repo, receipt, branch=queued.commits)
            copy = Receipt.about(receipt.tree, replace(receipt.evidence, pull_request=merged_as))
            copy_blob: str = objects.write_blob(copy.encode())
            notes[copy_blob] = copy_blob
        return notes

    def _send(self, receipts: dict[str, str]) -> None:
        with self._repo.writing() as git:
            add_notes(self._repo, git, receipts)
        publisher = Publisher(self._repo, self._progress, self._remote, dry_run=False)
        publisher.send_receipts(receipts)
        self._notices.note(*publisher.remarks)

    def _request_merge(
        self, queued: QueuedPull, style: MergeStyle, expected: Commit, tip: CommitId, deadline: float
    ) -> None:
        """Ask for the merge until the forge is ready. No request starts after the deadline, for the lock may end."""
        pull = queued.pull
        failure: Exception = Changed()
        text = text_below_title(pull, expected.message) if style == "squash" else ""
        for _ in _tries_until(deadline):
            self._require_unchanged(queued, tip)
            if self._rules.requires(QUEUES_STATUS):
                self._forge.set_status(pull.head.sha, QUEUES_STATUS, "success", PASSED)
            if time.monotonic() > deadline:
                break
            try:
                return self._forge.merge(pull, style, titled(pull), text)
            except ForgeError as error:
                is_stale = _BEHIND.search(error.said) and queued.change.base == tip
                if not (is_stale or _NOT_READY.search(error.said)):
                    raise
                failure = error
        raise failure

    def _require_unchanged(self, queued: QueuedPull, tip: CommitId) -> None:
        branch = f"refs/heads/{self._target.branch}"
        if not self._admission.is_unchanged(queued):
            raise Changed
        if remotes.refs_there(self._repo, self._remote, branch).get(branch) != tip:
            raise Changed

    def _is_merged(self, queued: QueuedPull, expected: Commit, tip: CommitId, deadline: float) -> bool:
        has_looked = False
        for _ in _tries_until(deadline):
            with suppress(LotError):
                if self._commit_with_tree_of(expected, tip):
                    return True
                has_looked = True
            with suppress(LotError):
                if self._forge.pull(queued.pull.number).merged_at:
                    return True
        if has_looked:
            return False
        message = (
            f"it is not known whether #{queued.pull.number} was merged, since the forge can't be reached"
        )
        raise OutcomeUnknown.of(Code.FORGE_FAILED, message, "run the command again when it is up")

    def _commit_with_tree_of(self, expected: Commit, old_tip: CommitId) -> Commit | None:
        new = commits_in(self._repo, [self.fetch_tip(), f"^{old_tip}"], "--first-parent")
        return next((commit for commit in reversed(new) if commit.tree == expected.tree), None)

    def _merged_as(self, queued: QueuedPull, expected: Commit, tip: CommitId) -> Commit:
        """Return the target's new commit that has the expected tree, and raise if there is none."""
        name = self._target.name
        code, fault = Code.REMOTE_FAILED, f"'{name}' can't be fetched to check its tree"
        for _ in _tries_until(time.monotonic() + 10):  # The forge's git may lag behind its API.
            with suppress(LotError):
                if merged := self._commit_with_tree_of(expected, tip):
                    return merged
                code, fault = Code.EVIDENCE_MISMATCH, f"'{name}' never had the tree that was judged"
        hint = f"judge what went in: git lot audit --rerun {tip[:12]}..{name}"
        raise MergedUnchecked.of(code, f"the forge merged #{queued.pull.number}, but {fault}", hint)
