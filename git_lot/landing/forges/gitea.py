"""Gitea, and its fork Forgejo."""

from urllib.parse import quote

from msgspec import Struct

from git_lot.landing.forges.address import Address, Login
from git_lot.landing.forges.client import Client
from git_lot.landing.forges.forge import (
    Forge,
    Label,
    MergeRules,
    MergeStyle,
    PullRequest,
    Review,
    Status,
    User,
)
from git_lot.rules.ids import CommitId


def is_gitea(site: str) -> bool:
    """Return True if the site answers like a Gitea, also one that is closed to strangers. No token is sent."""
    status, _, text = Client(f"{site}/api/v1", None).attempt("GET", "/version")
    return (status == 200 and text.startswith('{"version"')) or (status == 403 and "Only signed in" in text)


class _Branch(Struct):
    protected: bool = False
    required_approvals: int = 0
    enable_status_check: bool = False
    status_check_contexts: list[str] | None = None
    user_can_merge: bool = True


class _Status(Status, frozen=True, rename={"state": "status"}):
    state: str = ""
    id: int = 0


class Gitea(Forge):
    PAGE_SIZE = {"limit": 50}
    STYLE_SETTINGS = {
        "fast-forward-only": "allow_fast_forward_only_merge",
        "squash": "allow_squash_merge",
        "rebase": "allow_rebase",
        "rebase-merge": "allow_rebase_explicit",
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

    def update_branch(self, pull: PullRequest, *, by_rebase: bool) -> None:
        query = {"style": "rebase" if by_rebase else "merge"}
        self._client.send("POST", f"{self._root}/pulls/{pull.number}/update", query=query)

    def rules(self, branch: str) -> MergeRules:
        """Return the branch's rules. Only an administrator is shown whether it must be up to date."""
        shown = self._client.get(_Branch, f"{self._root}/branches/{quote(branch)}")
        return MergeRules(
            self._merge_styles(),
            checks=(shown.status_check_contexts or ["*"]) if shown.enable_status_check else [],
            approvals=shown.required_approvals,
            is_protected=shown.protected,
            refusal="" if shown.user_can_merge else f"the token's account may not merge into '{branch}'",
        )

    def statuses(self, commit: CommitId) -> dict[str, Status]:
        listed = self._client.pages(list[_Status], f"{self._root}/statuses/{commit}", self.PAGE_SIZE)
        latest = {status.context: status for status in sorted(listed, key=lambda status: status.id)}
        passed = [name for name, status in latest.items() if status.state in ("skipped", "warning")]
        return dict[str, Status](latest) | {name: Status(name, "success") for name in passed}

    def remove_label(self, pull: PullRequest, label: Label) -> None:
        self._client.send("DELETE", f"{self._root}/issues/{pull.number}/labels/{label.id}")

    def _has_say(self, review: Review, reviewer: User) -> bool:
        return review.official
