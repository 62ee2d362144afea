"""Whom a commit names: its author, its co-authors, and who signs it off."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from git_lot.judging.workspace import Workspace
from git_lot.repo.signing import author_date, identity
from git_lot.rules.commits import Commit, with_trailers, without_ours
from git_lot.rules.ids import CommitId


def person_of(commit: Commit) -> str:
    """Return the commit's author as `Name <address>`."""
    return commit.author.rsplit(" ", 2)[0]


def email_of(person: str) -> str:
    return person.rpartition("<")[2].rstrip(">").lower()


def author_of(workspace: Workspace, message: str, chosen: str | None) -> Commit | None:
    """Return the commit whose author, date and encoding the new one takes, or None for the user's own."""
    if not workspace.commits:
        if chosen is None:
            return None
        author = f"{chosen} {author_date(workspace.repo)}"
        return Commit(CommitId(""), workspace.tree, (), author, message="", trailers={}, raw=b"")
    # The first commit's author stays, as in git's own squash. Its encoding goes only with its message.
    first = workspace.commits[0]
    if not message.startswith(without_ours(first.message)):
        first = replace(first, raw=b"")
    if chosen:
        first = replace(first, author=chosen + first.author.removeprefix(person_of(first)))
    return first


def with_credits(workspace: Workspace, message: str, author: str | None, *, signoff: bool) -> str:
    """Return the message with its co-authors, and with a sign-off unless that is its last line already."""
    for person in _co_authors(workspace, message, author):
        message = with_trailers(message, {"Co-authored-by": person})
    if signoff:
        committer = identity(workspace.repo)
        if not message.rstrip().endswith(f"\nSigned-off-by: {committer}"):
            message = with_trailers(message, {"Signed-off-by": committer})
    return message


def _co_authors(workspace: Workspace, message: str, author: str | None) -> list[str]:
    """Return all who worked on the folded commits or since, except the author and those whom the message names."""
    commits = workspace.commits
    people = [*map(person_of, commits), *_named_co_authors([commit.message for commit in commits])]
    if commits and not workspace.amended and commits[-1].tree != workspace.tree:
        people.append(identity(workspace.repo, "AUTHOR"))
    credited = _named_co_authors([message])
    if author:
        credited.append(author)
    # To amend with another author corrects the old one.
    if not author or workspace.amended:
        credited += people[:1]
    known = set(map(email_of, credited))
    return list({email_of(person): person for person in people if email_of(person) not in known}.values())


def _named_co_authors(messages: Sequence[str]) -> list[str]:
    return re.findall(r"(?im)^Co-authored-by: *(.*<.*>)", "\n".join(messages))
