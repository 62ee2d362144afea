"""GitHub, and GitHub Enterprise."""

from urllib.parse import quote, urlsplit

from msgspec import Struct

from git_lot.landing.forges.address import GITHUB, Address, Login
from git_lot.landing.forges.client import Client, ForgeError
from git_lot.landing.forges.forge import Forge, Label, MergeStyle, PullRequest, Review, User


class _Settings(Struct):
    """A token that may not write is not shown them."""

    allow_squash_merge: bool = True
    allow_rebase_merge: bool = True
    allow_merge_commit: bool = True


class _Access(Struct):
    permission: str


def api_of(site: str) -> str:
    host = urlsplit(site).netloc
    return f"https://api.{host}" if site == GITHUB or host.endswith(".ghe.com") else f"{site}/api/v3"


class GitHub(Forge):
    PAGE_SIZE = {"per_page": 100}
    BASE_FILTER = "base"

    def __init__(self, address: Address, login: Login) -> None:
        # Quicker writes run into its secondary rate limit.
        super().__init__(address, login, Client(api_of(address.site), login, seconds_between_writes=1))

    def merge_styles(self) -> set[MergeStyle]:
        settings = self._client.get(_Settings, self._root)
        styles: dict[MergeStyle, bool] = {
            "squash": settings.allow_squash_merge,
            "rebase": settings.allow_rebase_merge,
            "merge": settings.allow_merge_commit,
        }
        return {style for style in styles if styles[style]}

    def merge(self, pull: PullRequest, style: MergeStyle, title: str, text: str) -> None:
        fields = {"sha": pull.head.sha, "merge_method": style, "commit_title": title, "commit_message": text}
        self._client.send("PUT", f"{self._root}/pulls/{pull.number}/merge", fields)

    def remove_label(self, pull: PullRequest, label: Label) -> None:
        try:
            self._client.send(
                "DELETE", f"{self._root}/issues/{pull.number}/labels/{quote(label.name, safe='')}"
            )
        except ForgeError as error:
            if error.status != 404:  # Someone else was quicker.
                raise

    def _head_filter(self, owner: str, branch: str) -> dict[str, str]:
        return {"head": f"{owner}:{branch}"}

    def _counts(self, review: Review, reviewer: User) -> bool:
        """Anyone can approve in a public repository."""
        try:
            access = self._client.get(
                _Access, f"{self._root}/collaborators/{quote(reviewer.login)}/permission"
            )
        except ForgeError as error:
            if error.status != 404:
                raise
            return False
        return access.permission in ("admin", "write")
