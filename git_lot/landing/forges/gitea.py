"""Gitea, and its fork Forgejo."""

from msgspec import Struct

from git_lot.landing.forges.address import Address, Login
from git_lot.landing.forges.client import Client
from git_lot.landing.forges.forge import Forge, Label, MergeStyle, PullRequest, Review, User


class _Settings(Struct):
    allow_fast_forward_only_merge: bool = False
    allow_squash_merge: bool = False
    allow_rebase: bool = False
    allow_merge_commits: bool = False


def is_gitea(site: str) -> bool:
    """Asks without a token. A server that shows nothing to strangers says so in its own words."""
    status, _, text = Client(f"{site}/api/v1", None).attempt("GET", "/version")
    return (status == 200 and text.startswith('{"version"')) or (status == 403 and "Only signed in" in text)


class Gitea(Forge):
    PAGE_SIZE = {"limit": 50}
    BASE_FILTER = "base_branch"

    def __init__(self, address: Address, login: Login) -> None:
        super().__init__(address, login, Client(f"{address.site}/api/v1", login))

    def merge_styles(self) -> set[MergeStyle]:
        settings = self._client.get(_Settings, self._root)
        styles: dict[MergeStyle, bool] = {
            "fast-forward-only": settings.allow_fast_forward_only_merge,
            "squash": settings.allow_squash_merge,
            "rebase": settings.allow_rebase,
            "merge": settings.allow_merge_commits,
        }
        return {style for style in styles if styles[style]}

    def merge(self, pull: PullRequest, style: MergeStyle, title: str, text: str) -> None:
        fields = {
            "head_commit_id": pull.head.sha,
            "Do": style,
            "MergeTitleField": title,
            "MergeMessageField": text,
        }
        self._client.send("POST", f"{self._root}/pulls/{pull.number}/merge", fields)

    def remove_label(self, pull: PullRequest, label: Label) -> None:
        self._client.send("DELETE", f"{self._root}/issues/{pull.number}/labels/{label.id}")

    def _counts(self, review: Review, reviewer: User) -> bool:
        return review.official
