"""Gitea, and its fork Forgejo."""

from git_lot.landing.forges.address import Address, Login
from git_lot.landing.forges.client import Client
from git_lot.landing.forges.forge import Forge, Label, MergeStyle, PullRequest, Review, User


def is_gitea(site: str) -> bool:
    """Return True if the site answers like a Gitea, also one that is closed to strangers. No token is sent."""
    status, _, text = Client(f"{site}/api/v1", None).attempt("GET", "/version")
    return (status == 200 and text.startswith('{"version"')) or (status == 403 and "Only signed in" in text)


class Gitea(Forge):
    PAGE_SIZE = {"limit": 50}
    BASE_FILTER = "base_branch"
    STYLE_SETTINGS = {
        "fast-forward-only": "allow_fast_forward_only_merge",
        "squash": "allow_squash_merge",
        "rebase": "allow_rebase",
        "merge": "allow_merge_commits",
    }
    ALLOWS_UNLISTED_STYLES = False

    def __init__(self, address: Address, login: Login) -> None:
        super().__init__(address, login, Client(f"{address.site}/api/v1", login))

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

    def _has_say(self, review: Review, reviewer: User) -> bool:
        return review.official
