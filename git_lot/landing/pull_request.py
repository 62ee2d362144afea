"""Opening or updating the pull request of a branch that `land --review` has judged."""

from collections.abc import Sequence

from git_lot.judging.policy import Policy
from git_lot.judging.target import Target
from git_lot.landing.forges.address import Address, address_of
from git_lot.landing.forges.client import ForgeError
from git_lot.landing.forges.forge import AUTHORS_STATUS, Forge, PullRequest
from git_lot.landing.forges.gitea import Gitea
from git_lot.landing.forges.logins import connect, how_to_log_in
from git_lot.landing.offers import Offer
from git_lot.landing.summary import revisions_to_accept, shown_since, summary_of, with_summary
from git_lot.rules.commits import one_line
from git_lot.rules.ids import CommitId
from git_lot.rules.landings import Landed
from git_lot.rules.problems import LotError
from git_lot.rules.results import Judgement
from git_lot.rules.revisions import Revision

_LONGEST_TITLE = 250


def open_pull_request(
    policy: Policy, judgement: Judgement, own: Target, target: Target, stack: Sequence[Offer], result: Landed
) -> None:
    """Open or update the branch's pull request. Failed work opens none, and without a token there is only a link."""
    upstream, source = address_of(policy.repo, target.remote), address_of(policy.repo, own.remote, push=True)
    if not (upstream and source and (source.is_on(upstream.site) or upstream.is_on(source.site))):
        return
    has_passed = not result.problems
    result.url = upstream.link_to_open(target.branch, source, own.branch) if has_passed else None
    if (forge := connect(upstream)) is None:
        if has_passed:
            result.notes.append(f"with a token this opens the pull request; {how_to_log_in(upstream)}")
        return
    commit = stack[-1].commit
    earlier_flaky = [test for offer in stack if offer.receipt for test in offer.receipt.evidence.flaky]
    summary = summary_of(policy, judgement, commit.oid, [*judgement.flaky, *earlier_flaky])
    pull = forge.find_pull(target.branch, source, own.branch)
    if pull is None and has_passed:
        title = one_line(commit.subject if len(stack) == 1 else "") or one_line(own.branch)
        pull = _create(forge, target.branch, source, own.branch, title[:_LONGEST_TITLE], summary)
        if pull is None:
            result.notes.append(
                "this forge's API takes no fork of the same owner; open it by the link, and run this again"
            )
    if pull and (has_passed or pull.head.sha == commit.oid):
        result.pull_request, result.url = pull.number, pull.html_url
        _update_summary(forge, pull, summary, revisions_to_accept(policy, judgement))
        _set_status(forge, pull, commit.oid, result)


def _update_summary(forge: Forge, pull: PullRequest, summary: str, revisions: Sequence[Revision]) -> None:
    """Put the summary in the description, and mark which reviews came before it showed these revisions.

    A revision can come without a new commit, so an earlier approval of the same head must not accept it.
    """
    last_review = shown_since(pull.body or "", revisions)
    if last_review is None:
        last_review = max((review.id for review in forge.reviews(pull)), default=0)
    if (body := with_summary(pull.body or "", summary, last_review)) != pull.body:
        forge.edit(pull, body=body)


def _set_status(forge: Forge, pull: PullRequest, commit: CommitId, result: Landed) -> None:
    try:
        if result.problems:
            forge.set_status(commit, AUTHORS_STATUS, "failure", "did not pass on its author's machine")
        else:
            forge.set_status(commit, AUTHORS_STATUS, "success", "passed on its author's machine")
    except LotError:
        if not pull.is_from_fork:
            raise
        name = forge.address.full_name
        result.notes.append(f"its status is not set, which takes the right to push to {name}")


def _create(
    forge: Forge, base: str, source: Address, branch: str, title: str, summary: str
) -> PullRequest | None:
    """Open the pull request. Return None for a fork of the same owner, which Gitea 1.25 can't be told."""
    try:
        return forge.create_pull(base, source, branch, title, with_summary("", summary))
    except ForgeError as error:
        # Another process was quicker, or only the answer was lost.
        if pull := forge.find_pull(base, source, branch):
            return pull
        if error.status == 404 and forge.address.is_sibling_of(source) and isinstance(forge, Gitea):
            return None
        raise
