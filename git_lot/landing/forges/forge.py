"""One repository's pull requests, as far as GitHub and Gitea are alike."""

from abc import ABC, abstractmethod
from contextlib import suppress
from typing import ClassVar, Literal

from msgspec import Struct

from git_lot.landing.forges.address import Address, Login
from git_lot.landing.forges.client import Client, ForgeError
from git_lot.rules.ids import CommitId

STATUS_NAME = "git-lot"
MergeStyle = Literal["fast-forward-only", "squash", "rebase", "merge"]


class User(Struct, frozen=True):
    login: str


class Label(Struct, frozen=True):
    id: int
    name: str


class _Repository(Struct, frozen=True):
    id: int
    owner: User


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


class _Comment(Struct, frozen=True):
    id: int
    body: str = ""


class Forge(ABC):
    PAGE_SIZE: ClassVar[dict[str, int]]
    BASE_FILTER: ClassVar[str]
    STYLE_SETTINGS: ClassVar[dict[MergeStyle, str]]  # the repository's setting that allows each style
    ALLOWS_UNLISTED_STYLES: ClassVar[bool]  # whether a style is tried if that setting is not shown

    def __init__(self, address: Address, login: Login, client: Client) -> None:
        self.token = login.token
        self.address, self._client, self._root = address, client, f"/repos/{address.full_name}"

    @abstractmethod
    def merge(self, pull: PullRequest, style: MergeStyle, title: str, text: str) -> None:
        """Ask the forge to merge. It refuses unless the head is still that of `pull`."""

    @abstractmethod
    def remove_label(self, pull: PullRequest, label: Label) -> None: ...

    @abstractmethod
    def _has_say(self, review: Review, reviewer: User) -> bool:
        """Return True if the reviewer's opinion counts in this repository."""

    def _head_filter(self, owner: str, branch: str) -> dict[str, str]:
        """Return the query that lists only the pull requests from that branch, if the forge has one."""
        return {}

    def merge_styles(self) -> set[MergeStyle]:
        """Return the ways of merging that the repository allows."""
        settings, default = self._client.get(dict[str, object], self._root), self.ALLOWS_UNLISTED_STYLES
        return {style for style, name in self.STYLE_SETTINGS.items() if settings.get(name, default)}

    def pull(self, number: int) -> PullRequest:
        return self._client.get(PullRequest, f"{self._root}/pulls/{number}")

    def open_pulls(self, base: str, **filters: str) -> list[PullRequest]:
        """Return the open pull requests for that base branch, oldest first."""
        query = {"state": "open", self.BASE_FILTER: base, **filters, **self.PAGE_SIZE}
        pulls = self._client.pages(list[PullRequest], f"{self._root}/pulls", query)
        by_number = {pull.number: pull for pull in pulls if pull.base.ref == base}
        return [by_number[number] for number in sorted(by_number)]

    def find_pull(self, base: str, head: str) -> PullRequest | None:
        """Return the open pull request from `head`, which is a branch, or `OWNER:BRANCH` for a fork's."""
        owner, _, branch = head.rpartition(":")
        for pull in self.open_pulls(base, **self._head_filter(owner or self.address.owner, branch)):
            fork_owner = pull.head.repo.owner.login if pull.head.repo else ":"
            if pull.head.ref == branch and owner.lower() == (fork_owner.lower() if pull.is_from_fork else ""):
                return pull
        return None

    def create_pull(self, base: str, head: str, title: str, body: str) -> PullRequest:
        fields = {"base": base, "head": head, "title": title, "body": body}
        return self._client.read(PullRequest, self._client.send("POST", f"{self._root}/pulls", fields))

    def set_body(self, pull: PullRequest, body: str) -> None:
        self._client.send("PATCH", f"{self._root}/pulls/{pull.number}", {"body": body})

    def set_status(self, commit: CommitId, state: Literal["success", "failure", "error"], text: str) -> None:
        fields = {"state": state, "context": STATUS_NAME, "description": text[:140]}
        self._client.send("POST", f"{self._root}/statuses/{commit}", fields)

    def reviews(self, pull: PullRequest) -> list[Review]:
        return self._client.pages(list[Review], f"{self._root}/pulls/{pull.number}/reviews", self.PAGE_SIZE)

    def reviewers(self, pull: PullRequest) -> tuple[dict[str, int], list[str]]:
        """Return who approved this very head, with the review's id, and who asks for changes. The last word counts."""
        last: dict[User, Review] = {}
        for review in self.reviews(pull):
            is_opinion = review.state in ("APPROVED", "CHANGES_REQUESTED", "REQUEST_CHANGES", "DISMISSED")
            if is_opinion and review.user and review.user != pull.user:
                last[review.user] = review
        approvers, objectors = {}, []
        for user, review in last.items():
            if review.dismissed or review.state == "DISMISSED" or not self._has_say(review, user):
                continue
            if review.state != "APPROVED":
                objectors.append(user.login)
            elif review.commit_id == pull.head.sha:
                approvers[user.login] = review.id
        return approvers, objectors

    def comment_once(self, pull: PullRequest, text: str) -> None:
        """Post a comment unless the same is there, also if another process posts it at this moment."""
        path = f"{self._root}/issues/{pull.number}/comments"

        def alike() -> list[int]:
            comments = self._client.pages(list[_Comment], path, self.PAGE_SIZE)
            return [comment.id for comment in comments if comment.body.strip() == text.strip()]

        if alike():
            return
        ours = self._client.read(_Comment, self._client.send("POST", path, {"body": text})).id
        if min(alike(), default=ours) < ours:
            with suppress(ForgeError):
                self._client.send("DELETE", f"{self._root}/issues/comments/{ours}")
