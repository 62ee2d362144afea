"""Having the forge merge a judged pull request, and checking that it made the tree that was judged."""

import re
import time
from functools import cached_property

from git_lot.gates.engine import Engine
from git_lot.judging.target import Target, no_target
from git_lot.landing.forges.client import ForgeError
from git_lot.landing.forges.forge import Forge, MergeStyle, PullRequest
from git_lot.landing.merge_lock import LEASE, turn_to_merge
from git_lot.landing.publishing import Publisher
from git_lot.landing.pull_offers import JudgedPull, approval_of, titled
from git_lot.ledger.rewritten import findable
from git_lot.repo import remote as remotes
from git_lot.repo.history import commits_in
from git_lot.repo.refs import add_notes
from git_lot.rules.commits import Commit
from git_lot.rules.ids import CommitId
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.receipts import parse_receipt

_REFUSALS = (405, 409, 422)
# Both forges work out in the background whether a pull request can be merged, after each push.
_NOT_READY = re.compile("try again later|base branch was modified|not mergeable", re.IGNORECASE)


class Merger:
    def __init__(self, engine: Engine, forge: Forge, target: Target, label: str, notes: list[str]) -> None:
        self._repo, self._progress, self._forge = engine.repo, engine.progress, forge
        self._target, self._remote, self._label, self._notes = target, target.remote or "", label, notes

    @cached_property
    def styles(self) -> set[MergeStyle]:
        return self._forge.merge_styles()

    def fetch_tip(self) -> CommitId:
        if tip := remotes.fetch_target(self._repo, self._remote, self._target.branch):
            return tip
        raise no_target(f"there is no branch '{self._target.name}'")

    def merge(self, judged: JudgedPull, tip: CommitId) -> CommitId | Problem | None:
        """Return the target's new commit, or the forge's refusal, or None if the target or the pull request changed."""
        pull, style = judged.queued.pull, self._style(judged)
        expected = self._repo.objects.commit(judged.sealed[-1].commit)
        self._send(self._receipts(judged, style))  # First, so that a kill loses none.
        self._forge.set_status(pull.head.sha, "success", "passed in the queue")
        with (
            self._progress.activity(f"merging #{pull.number}"),
            turn_to_merge(self._repo, self._progress, self._target, tip) as is_our_turn,
        ):
            answer = self._request_merge(pull, style, expected, tip) if is_our_turn else False
        if isinstance(answer, str):
            message = f"the forge would not merge it: {answer}"
            return Problem(Code.PUSH_REJECTED, message, "do as the forge says; the next pass tries again")
        if not answer:
            return None
        merged = self._merged_as(pull, expected, tip)
        if merged.trailers == expected.trailers and self._repo.is_sealed(merged):
            self._send({merged.oid: judged.sealed[-1].receipt})
        return merged.oid

    def _style(self, judged: JudgedPull) -> MergeStyle:
        """Choose how to merge. A fast-forward keeps the judged commits, and a squash keeps their tree and seal."""
        wanted: tuple[MergeStyle, ...] = ("squash", "merge", "rebase", "fast-forward-only")
        if len(judged.queued.offers) > 1:
            wanted = ("rebase",)
        if judged.sealed[-1].commit == judged.queued.pull.head.sha:
            wanted = ("fast-forward-only", *wanted)
        return next((style for style in wanted if style in self.styles), "squash")

    def _receipts(self, judged: JudgedPull, style: MergeStyle) -> dict[str, str]:
        """Return the notes to push before the merge. One whose commit the forge will make anew is a note on itself."""
        objects, queued = self._repo.objects, judged.queued
        notes: dict[str, str] = {
            commit if commit in queued.oids else blob: blob for commit, blob in judged.sealed
        }
        if style != "squash" and queued.offers[0].commit.oid not in queued.oids:
            receipt = parse_receipt(objects.read(judged.sealed[0].receipt))
            blob = objects.write_blob(findable(self._repo, receipt, branch=queued.commits).encode())
            notes = {blob: blob}
        return notes

    def _send(self, receipts: dict[str, str]) -> None:
        with self._repo.writing() as git:
            add_notes(self._repo, git, receipts)
        publisher = Publisher(self._repo, self._progress, self._remote, dry_run=False)
        publisher.send_receipts(receipts)
        self._notes += [remark for remark in publisher.remarks if remark not in self._notes]

    def _request_merge(
        self, pull: PullRequest, style: MergeStyle, expected: Commit, tip: CommitId
    ) -> bool | str:
        """Return True once it is merged, False if it or the target has changed, or else the forge's refusal."""
        subject, _, text = expected.message.partition("\n")
        title, text = titled(pull, subject), text.strip() if style == "squash" else ""
        deadline, pause = time.monotonic() + LEASE / 2, 0.25
        while self._is_unchanged(pull) and self._remote_tip() == tip:
            try:
                self._forge.merge(pull, style, title, text)
                return True
            except ForgeError as error:
                if self._forge.pull(pull.number).merged_at:
                    return True  # Only the answer was lost.
                if error.status not in _REFUSALS:
                    raise
                if not _NOT_READY.search(error.said) or time.monotonic() + pause > deadline:
                    return error.said if self._is_unchanged(pull) and self.fetch_tip() == tip else False
            time.sleep(pause)
            pause = min(2 * pause, 4)
        return False

    def _remote_tip(self) -> CommitId | None:
        branch = f"refs/heads/{self._target.branch}"
        return remotes.refs_there(self._repo, self._remote, branch).get(branch)

    def _is_unchanged(self, pull: PullRequest) -> bool:
        now = self._forge.pull(pull.number)
        approvers, _ = approval_of(self._forge, now, self._target.branch, self._label)
        return bool(approvers) and now.head.sha == pull.head.sha

    def _merged_as(self, pull: PullRequest, expected: Commit, tip: CommitId) -> Commit:
        """Return the target's new commit that has the expected tree, and raise if there is none."""
        for pause in (0, 1, 2, 4):  # The forge's git may lag behind its API.
            time.sleep(pause)
            if (now := self.fetch_tip()) != tip:
                break
        for commit in reversed(commits_in(self._repo, [now, f"^{tip}"], "--first-parent")):
            if commit.tree == expected.tree:
                return commit
        message = (
            f"the forge merged #{pull.number}, but '{self._target.name}' never had the tree that was judged"
        )
        hint = f"judge what went in: git lot audit --rerun {tip[:12]}..{self._target.name}"
        raise LotError.of(Code.EVIDENCE_MISMATCH, message, hint)
