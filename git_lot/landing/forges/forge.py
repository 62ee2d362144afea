"""One repository's pull requests, as far as GitHub and Gitea are alike."""

import re
from abc import ABC, abstractmethod
from contextlib import suppress
from datetime import datetime
from fnmatch import fnmatchcase
from typing import ClassVar, Literal, NamedTuple

from msgspec import Struct

from git_lot.landing.forges.address import Address, Login
from git_lot.landing.forges.client import Client, ForgeError
from git_lot.rules.ids import CommitId

AUTHORS_STATUS, QUEUES_STATUS = "git-lot", "git-lot/queue"
MergeStyle = Literal["fast-forward-only", "squash", "rebase", "rebase-merge", "merge"]


class User(Struct, frozen=True):
    login: str


class Label(Struct, frozen=True):
    id: int
    name: str


class _Repository(Struct, frozen=True):
    id: int
    owner: User
    name: str = ""


class Branch(Struct, frozen=True):
    ref: str
    sha: CommitId
    repo: _Repository | None = None  # None once a fork is deleted


class PullRequest(Struct, frozen=True):
    number: int
    title: str
    state: str
    html_url: str
    head: Branch
    base: Branch
    user: User | None = None
    body: str | None = None
    labels: list[Label] | None = None
    draft: bool = False
    merged_at: str | None = None
    updated_at: str | None = None
    mergeable_state: str | None = None  # GitHub's

    @property
    def is_from_fork(self) -> bool:
        """Return True if the head is not a branch of the repository. Gitea lets any reader push one with no branch."""
        return self.head.repo != self.base.repo or self.head.ref.startswith("refs/")

    def label(self, name: str) -> Label | None:
        return next((label for label in self.labels or () if label.name.lower() == name.lower()), None)


class Review(Struct, frozen=True):
    id: int
    state: str
    user: User | None = None
    commit_id: str | None = None
    dismissed: bool = False  # Gitea's; GitHub changes the state.
    official: bool = False  # Gitea's


class Opinions(NamedTuple):
    """The last word of each reviewer who has a say."""

    approvals: dict[str, Review]  # by login
    objectors: list[str]


class Status(Struct, frozen=True):
    """What a check last said of a commit."""

    context: str = ""
    state: str = ""  # "pending", "success", or else some failure
    description: str | None = None
    created_at: str | None = None

    @property
    def text(self) -> str:
        return self.description or ""

    def is_older_than(self, moment: datetime) -> bool:
        return self.created_at is None or datetime.fromisoformat(self.created_at) <= moment


class MergeRules(Struct):
    """What a branch asks of a pull request, as far as the forge shows it."""

    styles: set[MergeStyle]
    checks: list[str] = []  # patterns for the statuses that must succeed
    approvals: int = 0
    needs_up_to_date: bool = False  # also set once a refusal has shown it
    is_protected: bool = False
    refusal: str = ""  # why it would take no merge from us

    def requires(self, context: str) -> bool:
        return any(is_named_by(context, pattern) for pattern in self.checks)


def is_named_by(context: str, pattern: str) -> bool:
    return context == pattern or fnmatchcase(context, pattern)


class _Comment(Struct, frozen=True):
    id: int
    body: str = ""


class Forge(ABC):
    PAGE_SIZE: ClassVar[dict[str, int]]
    STYLE_SETTINGS: ClassVar[dict[MergeStyle, str]]  # the repository's setting that allows each style
    ALLOWS_UNLISTED_STYLES: ClassVar[bool]  # whether a style is tried if that setting is not shown

    def __init__(self, address: Address, login: Login, client: Client) -> None:
        self.token = login.token
        self.address, self._client, self._root = address, client, f"/repos/{address.full_name}"

    @abstractmethod
    def merge(self, pull: PullRequest, style: MergeStyle, title: str, text: str) -> None:
        """Ask the forge to merge. It refuses unless the head is still that of `pull`."""

    @abstractmethod
    def update_branch(self, pull: PullRequest, *, by_rebase: bool) -> None:
        """Ask the forge to bring the target into the pull request's branch, which may be a fork's."""

    @abstractmethod
    def rules(self, branch: str) -> MergeRules: ...

    @abstractmethod
    def statuses(self, commit: CommitId) -> dict[str, Status]:
        """Return the commit's latest statuses, by context."""

    def other_checks(self, commit: CommitId) -> dict[str, Status] | None:
        """Return the checks that the forge keeps apart from statuses, or None if we may not read them."""
        return {}

    @abstractmethod
    def remove_label(self, pull: PullRequest, label: Label) -> None: ...

    @abstractmethod
    def _has_say(self, review: Review, reviewer: User) -> bool:
        """Return True if the reviewer's opinion counts in this repository."""

    def _head_filter(self, owner: str, branch: str) -> dict[str, str]:
        """Return the query that lists only the pull requests from that branch, if the forge has one."""
        return {}

    def _head_fields(self, source: Address, branch: str) -> dict[str, str]:
        """Return the fields that name the branch of a new pull request."""
        return {"head": self.address.head_name(source, branch)}

    def _merge_styles(self) -> set[MergeStyle]:
        """Return the ways of merging that the repository allows."""
        settings, default = self._client.get(dict[str, object], self._root), self.ALLOWS_UNLISTED_STYLES
        return {style for style, name in self.STYLE_SETTINGS.items() if settings.get(name, default)}

    def pull(self, number: int) -> PullRequest:
        return self._client.get(PullRequest, f"{self._root}/pulls/{number}")

    def open_pulls(self, **filters: str) -> list[PullRequest]:
        """Return the open pull requests, oldest first."""
        query = {"state": "open", **filters, **self.PAGE_SIZE}
        pulls = self._client.pages(list[PullRequest], f"{self._root}/pulls", query)
        by_number = {pull.number: pull for pull in pulls}
        return [by_number[number] for number in sorted(by_number)]

    def find_pull(self, base: str, source: Address, branch: str) -> PullRequest | None:
        """Return the open pull request from that branch of `source`. Of several, the one for `base`."""
        listed = self.open_pulls(**self._head_filter(source.owner, branch))
        pulls = [pull for pull in listed if pull.head.ref == branch and self._is_from(pull, source)]
        return min(pulls, key=lambda pull: pull.base.ref != base, default=None)

    def _is_from(self, pull: PullRequest, source: Address) -> bool:
        if not pull.is_from_fork:
            return self.address.is_same_as(source)
        fork = self.fork_of(pull)
        return fork is not None and fork.is_same_as(source)

    def fork_of(self, pull: PullRequest) -> Address | None:
        fork = pull.head.repo
        return Address(self.address.site, fork.owner.login, fork.name or self.address.name) if fork else None

    def create_pull(self, base: str, source: Address, branch: str, title: str, body: str) -> PullRequest:
        fields = {"base": base, **self._head_fields(source, branch), "title": title, "body": body}
        return self._client.read(PullRequest, self._client.send("POST", f"{self._root}/pulls", fields))

    def edit(self, pull: PullRequest, **fields: str) -> None:
        self._client.send("PATCH", f"{self._root}/pulls/{pull.number}", fields)

    def status(self, commit: CommitId, context: str) -> Status:
        """Return the commit's latest status of that name, or a blank one."""
        return self.statuses(commit).get(context, Status())

    def set_status(self, commit: CommitId, context: str, state: str, text: str) -> None:
        """Set the status, unless it says so already: GitHub takes only 1,000 for one commit."""
        text = re.sub("[^\\0-\\uffff]", "?", text[:140].strip())  # GitHub refuses emoji.
        standing = self.status(commit, context)
        if (standing.state, standing.text) != (state, text):
            fields = {"state": state, "context": context, "description": text}
            self._client.send("POST", f"{self._root}/statuses/{commit}", fields)

    def reviews(self, pull: PullRequest) -> list[Review]:
        return self._client.pages(list[Review], f"{self._root}/pulls/{pull.number}/reviews", self.PAGE_SIZE)

    def opinions(self, pull: PullRequest) -> Opinions:
        last: dict[User, Review] = {}
        for review in self.reviews(pull):
            is_opinion = review.state in ("APPROVED", "CHANGES_REQUESTED", "REQUEST_CHANGES", "DISMISSED")
            if is_opinion and review.user and review.user != pull.user:
                last[review.user] = review
        found = Opinions({}, [])
        for user, review in last.items():
            if review.dismissed or review.state == "DISMISSED" or not self._has_say(review, user):
                continue
            if review.state == "APPROVED":
                found.approvals[user.login] = review
            else:
                found.objectors.append(user.login)
        return found

    def comment_once(self, pull: PullRequest, text: str) -> None:
        """Post a comment unless one with its first line is there, also if another process posts it just now."""
        path = f"{self._root}/issues/{pull.number}/comments"
        first_line = text.partition("\n")[0]

        def alike() -> list[int]:
            comments = self._client.pages(list[_Comment], path, self.PAGE_SIZE)
            return [comment.id for comment in comments if comment.body.startswith(first_line)]

        if alike():
            return
        ours = self._client.read(_Comment, self._client.send("POST", path, {"body": text})).id
        if min(alike(), default=ours) < ours:
            with suppress(ForgeError):
                self._client.send("DELETE", f"{self._root}/issues/comments/{ours}")
