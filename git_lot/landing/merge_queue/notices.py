"""Telling each pull request, and the queue's user, what became of it."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from git_lot.gates.variables import BASIC
from git_lot.landing.forges.client import ForgeError
from git_lot.landing.forges.forge import QUEUES_STATUS, Forge, PullRequest
from git_lot.landing.merge_queue.admission import HELD, NEXT, WAITS, PassedOver, Waits
from git_lot.landing.merge_queue.forks import FORK_ADVICE
from git_lot.landing.merge_queue.pulls import QueuedPull
from git_lot.landing.offers import Options
from git_lot.landing.summary import rejection
from git_lot.repo.git import without_credentials
from git_lot.rules.digests import digest
from git_lot.rules.ids import CommitId
from git_lot.rules.landings import Landed
from git_lot.rules.markdown import code, text
from git_lot.rules.problems import Code, Problem, Verdict, verdict_of
from git_lot.rules.results import GateResult, Result

PASSED = "passed in the queue"
_SHORTEST_SECRET, _LONGEST_LINE = 8, 300
# Returns the runs and the failures of a result as `verify` shows them, and leaves it one problem for each cause.
ShowFailure = Callable[[Result], str]


class Notices:
    def __init__(self, forge: Forge, options: Options, result: Landed, show_failure: ShowFailure) -> None:
        self._forge, self._options, self._result, self._show_failure = forge, options, result, show_failure
        self.passed_over: dict[int, str] = {}
        self.real_ids: dict[CommitId, CommitId] = {}  # of the commits that only this clone has

    def note(self, *notes: str) -> None:
        self._result.notes += [note for note in notes if note not in self._result.notes]

    def place(self, pull: PullRequest, place: int, ahead: int | None) -> None:
        """Show its place in the queue, unless its status has a verdict that is likely to come again."""
        with self._reporting(pull):
            # Read anew, since another pass may have given its verdict meanwhile.
            standing = self._forge.status(pull.head.sha, QUEUES_STATUS)
            is_open = standing.state in ("", "pending") and not standing.text.startswith((HELD, NEXT))
            was_left_by_a_kill = standing.state == "success" and ahead and self._still_queued(pull)
            if is_open or was_left_by_a_kill:
                behind = f", behind #{ahead}" if ahead else ""
                self._status(pull, "pending", f"{WAITS}it is at place {place} in the queue{behind}")

    def waits(self, pull: PullRequest, reason: PassedOver) -> None:
        self.passed_over[pull.number] = str(reason)
        if isinstance(reason, Waits):
            self._status(pull, "pending", f"{reason.prefix}{reason}")

    def withdraw(self, pull: PullRequest) -> None:
        """Take back the success of one that did not merge after all, so that nobody merges it on another tip."""
        with self._reporting(pull):
            standing = self._forge.status(pull.head.sha, QUEUES_STATUS)
            if standing.state == "success" and not self._forge.pull(pull.number).merged_at:
                self._status(pull, "pending", f"{WAITS}it has to be judged again")

    def merged(self, pull: PullRequest) -> None:
        self._status(pull, "success", PASSED)

    def folded(self, pull: PullRequest) -> None:
        said = "Its commits could not be rebased one by one, so the queue has folded them into one."
        self._comment(pull, f"{said} They ended at {pull.head.sha}.")

    def left_out(self, queued: QueuedPull) -> None:
        """Say which of its commits an update has left out, if any."""
        if landed := queued.change.landed:
            last, holder = landed[-1].commit.oid[:10], (landed[-1].landed_as or "")[:10]
            said = (
                f"Its commits up to {last} had landed as {holder}, so the queue takes only those after them."
            )
            self._comment(queued.pull, f"{said} If that was reverted, it stays out.")

    def landed_already(self, queued: QueuedPull, holder: CommitId) -> None:
        if pull := self._still_queued(queued.pull):
            said = f"its change has landed already, and {holder[:10]} has it"
            advice = "Close it. If that has been reverted since, revert the revert in a new pull request."
            self._comment(pull, f"The queue of git-lot did not merge {pull.head.sha[:10]}: {said}. {advice}")
            self._status(pull, "failure", said)
            self._remove_label(pull)

    def reject(
        self, pull: PullRequest, problems: Sequence[Problem], gates: Sequence[GateResult], base: CommitId
    ) -> None:
        """Report the problems, and tell the pull request. Only one that failed its gates loses the label."""
        problems = [self._for_author(problem, pull.head.sha) for problem in problems]
        self._result.add(*(replace(item, message=f"#{pull.number}: {item.message}") for item in problems))
        if not (now := self._still_queued(pull)):
            return
        verdict, first = verdict_of(problems), problems[0]
        has_failed = verdict is not Verdict.ERROR and any(
            item.code.verdict is Verdict.FAIL for item in problems
        )
        shown = Result(base=base, gates=list(gates), problems=list(problems))
        failure = _masked(self._show_failure(shown)) if has_failed else ""
        reasons = [replace(problem, message=_masked(problem.message)) for problem in shown.problems]
        comment = rejection(pull.head.sha, reasons, failure, self._advice(pull, problems, has_failed))
        # A run's output and times differ from pass to pass, so the first line stands for the comment.
        key = digest([pull.head.sha, *(problem.message for problem in problems)])[:16]
        self._comment(pull, f"<!-- git-lot: rejection {key} -->\n{comment}")
        if first.code is Code.PUSH_REJECTED:
            self._status(pull, "error", first.message)
        else:
            state = "error" if verdict is Verdict.ERROR else "failure"
            self._status(pull, state, f"did not pass in the queue: {first.code}")
        if has_failed:
            self._remove_label(now)

    def _for_author(self, problem: Problem, head: CommitId) -> Problem:
        # The queue's own hints are for landing a branch of one's own.
        hint = "its author has to put that right" if "git lot land" in problem.hint else problem.hint
        message = problem.message
        for made_up, real in self.real_ids.items():
            message, hint = (words.replace(made_up[:10], real[:10]) for words in (message, hint))
        return replace(problem, commit=head, message=message, hint=hint)

    def _advice(self, pull: PullRequest, problems: Sequence[Problem], has_failed: bool) -> str:
        codes, advice = {problem.code for problem in problems}, []
        if Code.REVISION_UNACCEPTED in codes:
            advice.append(
                "An approval accepts only revisions that the summary in the description showed by then."
            )
        if Code.FORGE_FAILED in codes:
            advice.append(f"For whoever runs the queue: {text(problems[0].hint)}.")
        elif pull.is_from_fork and codes.isdisjoint((Code.PUSH_REJECTED, Code.CONFLICT, Code.NOT_ACTIONABLE)):
            advice.append(FORK_ADVICE)
        if not has_failed:
            return " ".join([*advice, "It keeps its label, and a later pass tries again."])
        if merged := [f"#{item.pull_request}" for item in self._result.landings if item.state == "landed"]:
            advice.append(f"It was judged together with what this pass merged: {', '.join(merged)}.")
        command = code(f"git lot verify --commit HEAD --to {pull.base.ref}")
        advice.append(f"To see it on your branch: {command}.")
        advice.append(f"Add the label {code(self._options.label)} again when it is put right.")
        return " ".join(advice)

    def _still_queued(self, pull: PullRequest) -> PullRequest | None:
        """Return the pull request as it is now, unless it has been closed, pushed to or taken out of the queue."""
        with self._reporting(pull):
            now = self._forge.pull(pull.number)
            if now.state == "open" and now.head.sha == pull.head.sha and now.label(self._options.label):
                return now
        return None

    def _status(self, pull: PullRequest, state: str, said: str) -> None:
        if self._options.dry_run:
            return
        with self._reporting(pull):
            try:
                self._forge.set_status(pull.head.sha, QUEUES_STATUS, state, said)
            except ForgeError as error:
                if error.status == 422:  # Such as the limit of statuses, which a new commit lifts.
                    self._comment(
                        pull, f"The queue can't set its status on {pull.head.sha[:10]}: {text(error.said)}"
                    )
                raise

    def _comment(self, pull: PullRequest, comment: str) -> None:
        if not self._options.dry_run:
            with self._reporting(pull):
                self._forge.comment_once(pull, comment)

    def _remove_label(self, pull: PullRequest) -> None:
        if not self._options.dry_run and (label := pull.label(self._options.label)):
            with self._reporting(pull):
                self._forge.remove_label(pull, label)

    @contextmanager
    def _reporting(self, pull: PullRequest) -> Iterator[None]:
        """Report an error of the forge, and go on: a notice that fails stops no merge."""
        try:
            yield
        except ForgeError as error:
            if error.affects_all_requests:
                raise
            self._result.add(
                Problem(error.code, f"#{pull.number}: {error}", error.hint, commit=pull.head.sha)
            )


def _masked(output: str) -> str:
    """Return a gate's output without the values of this machine's variables, since a comment may be public."""
    values = [value for name, value in os.environ.items() if name not in BASIC]
    lines = {line.strip() for value in values for line in value.splitlines()}
    for secret in sorted(lines, key=len, reverse=True):
        if len(secret) < _SHORTEST_SECRET or os.path.isdir(secret):
            continue
        output = output.replace(secret, "***")
        # We cut long lines, and runners cut long values.
        for size in range(min(len(secret), _LONGEST_LINE), _SHORTEST_SECRET - 1, -1):
            output = output.replace(f"{secret[:size]}...", "***...").replace(f"...{secret[-size:]}", "...***")
    return without_credentials(output)
