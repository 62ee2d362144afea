"""GitHub, and GitHub Enterprise."""

from itertools import count
from urllib.parse import quote, urlsplit

from msgspec import Struct

from git_lot.landing.forges.address import GITHUB, Address, Login
from git_lot.landing.forges.client import Client, ForgeError, T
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


class _Access(Struct):
    permission: str


class _RequiredChecks(Struct, frozen=True):
    contexts: tuple[str, ...] = ()


class _Protection(Struct, frozen=True):
    required_status_checks: _RequiredChecks = _RequiredChecks()


class _Branch(Struct):
    protected: bool = False
    protection: _Protection = _Protection()


class _Parameters(Struct, frozen=True):
    """Those of any rule of a ruleset."""

    allowed_merge_methods: tuple[str, ...] = ("squash", "merge", "rebase")
    required_approving_review_count: int = 0
    required_status_checks: tuple[Status, ...] = ()
    strict_required_status_checks_policy: bool = False


class _Rule(Struct):
    type: str
    parameters: _Parameters = _Parameters()


class _Statuses(Struct):
    statuses: list[Status] = []


class _CheckRun(Struct):
    name: str
    conclusion: str | None = None


class _CheckRuns(Struct):
    check_runs: list[_CheckRun] = []
    total_count: int = 0


def api_of(site: str) -> str:
    host = urlsplit(site).netloc
    return f"https://api.{host}" if site == GITHUB or host.endswith(".ghe.com") else f"{site}/api/v3"


class GitHub(Forge):
    PAGE_SIZE = {"per_page": 100}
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

    def update_branch(self, pull: PullRequest, *, by_rebase: bool) -> None:
        """Ask for a merge of the target into the branch; the REST API has no rebase."""
        fields = {"expected_head_sha": pull.head.sha}
        self._client.send("PUT", f"{self._root}/pulls/{pull.number}/update-branch", fields)

    def rules(self, branch: str) -> MergeRules:
        """Return what the settings, the branch's protection and its rulesets ask together."""
        name = quote(branch, safe="")
        shown = self._if_shown(_Branch, f"branches/{name}") or _Branch()
        checks = list(shown.protection.required_status_checks.contexts)
        rules = MergeRules(self._merge_styles(), checks, is_protected=shown.protected)
        for rule in self._if_shown(list[_Rule], f"rules/branches/{name}") or ():
            given = rule.parameters
            rules.styles = rules.styles.intersection(given.allowed_merge_methods)
            rules.checks += [check.context for check in given.required_status_checks]
            rules.approvals = max(rules.approvals, given.required_approving_review_count)
            rules.needs_up_to_date |= given.strict_required_status_checks_policy
            if rule.type == "required_linear_history":
                rules.styles.discard("merge")
            if rule.type == "merge_queue":
                rules.refusal = f"'{branch}' takes merges only from GitHub's own queue"
        return rules

    def statuses(self, commit: CommitId) -> dict[str, Status]:
        shown = self._if_shown(_Statuses, f"commits/{commit}/status") or _Statuses()
        return {status.context: status for status in shown.statuses}

    def other_checks(self, commit: CommitId) -> dict[str, Status] | None:
        runs: list[_CheckRun] = []
        for page in count(1):
            if (shown := self._if_shown(_CheckRuns, f"commits/{commit}/check-runs", page)) is None:
                return None
            runs += shown.check_runs
            if not shown.check_runs or len(runs) >= shown.total_count:
                break
        states = {None: "pending", "neutral": "success", "skipped": "success"}
        runs.reverse()  # The newest came first.
        return {run.name: Status(run.name, states.get(run.conclusion, str(run.conclusion))) for run in runs}

    def _if_shown(self, kind: type[T], path: str, page: int = 1) -> T | None:
        """Return one page at that path, or None if the server or the token is not shown it."""
        try:
            reply = self._client.send("GET", f"{self._root}/{path}", query=self.PAGE_SIZE | {"page": page})
        except ForgeError as error:
            if error.status not in (403, 404):
                raise
            return None
        return self._client.read(kind, reply)

    def remove_label(self, pull: PullRequest, label: Label) -> None:
        name = quote(label.name, safe="")
        try:
            self._client.send("DELETE", f"{self._root}/issues/{pull.number}/labels/{name}")
        except ForgeError as error:
            if error.status != 404:  # Someone else was quicker.
                raise

    def _head_filter(self, owner: str, branch: str) -> dict[str, str]:
        return {"head": f"{owner}:{branch}"}

    def _head_fields(self, source: Address, branch: str) -> dict[str, str]:
        if self.address.is_same_as(source):
            return {"head": branch}
        return {"head": f"{source.owner}:{branch}", "head_repo": source.full_name}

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
