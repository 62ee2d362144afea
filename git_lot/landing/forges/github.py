"""GitHub, and GitHub Enterprise."""

from urllib.parse import quote, urlsplit

from msgspec import Struct

from git_lot.landing.forges.address import GITHUB, Address, Login
from git_lot.landing.forges.client import Client, ForgeError
from git_lot.landing.forges.forge import Forge, Label, MergeStyle, PullRequest, Review, User


class _Access(Struct):
    permission: str


def api_of(site: str) -> str:
    host = urlsplit(site).netloc
    return f"https://api.{host}" if site == GITHUB or host.endswith(".ghe.com") else f"{site}/api/v3"


class GitHub(Forge):
    PAGE_SIZE = {"per_page": 100}
    BASE_FILTER = "base"
    STYLE_SETTINGS = {
        "squash": "allow_squash_merge",
        "rebase": "allow_rebase_merge",
        "merge": "allow_merge_commit",
    }
    ALLOWS_UNLISTED_STYLES = True  # A token that may not write is not shown the settings.

    def __init__(self, address: Address, login: Login) -> None:
        # Quicker writes run into its secondary rate limit.
        super().__init__(address, login, Client(api_of(address.site), login, seconds_between_writes=1))

    def merge(self, pull: PullRequest, style: MergeStyle, title: str, text: str) -> None:
        fields = {"sha": pull.head.sha, "merge_method": style, "commit_title": title, "commit_message": text}
        self._client.send("PUT", f"{self._root}/pulls/{pull.number}/merge", fields)

    def remove_label(self, pull: PullRequest, label: Label) -> None:
        name = quote(label.name, safe="")
        try:
            self._client.send("DELETE", f"{self._root}/issues/{pull.number}/labels/{name}")
        except ForgeError as error:
            if error.status != 404:  # Someone else was quicker.
                raise

    def _head_filter(self, owner: str, branch: str) -> dict[str, str]:
        return {"head": f"{owner}:{branch}"}

    def _has_say(self, review: Review, reviewer: User) -> bool:
        """Return True if the reviewer may write, since anyone can approve in a public repository."""
        path = f"{self._root}/collaborators/{quote(reviewer.login)}/permission"
        try:
            access = self._client.get(_Access, path)
        except ForgeError as error:
            if error.status != 404:
                raise
            return False
        return access.permission in ("admin", "write")
