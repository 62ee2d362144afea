"""Where on a forge a remote is, going by its URL."""

import re
from urllib.parse import quote, urlsplit

from msgspec import Struct

from git_lot.repo.remote import urls_of
from git_lot.repo.repository import Repository

GITHUB = "https://github.com"


class Address(Struct, frozen=True):
    site: str  # the forge's front page, with no slash at the end
    owner: str
    name: str
    is_ssh: bool = False  # Then only the site's host is known, and not its port or path.

    @property
    def full_name(self) -> str:
        return f"{self.owner}/{self.name}"

    def is_on(self, site: str) -> bool:
        """Return True if that site is this repository's forge."""
        ours, theirs = urlsplit(self.site), urlsplit(site)
        if self.is_ssh:
            return ours.hostname == theirs.hostname
        return (ours.netloc, ours.path) == (theirs.netloc.lower(), theirs.path)

    def is_same_as(self, other: "Address") -> bool:
        return self.full_name.lower() == other.full_name.lower()

    def is_sibling_of(self, other: "Address") -> bool:
        """Return True for another repository of the same owner."""
        return self.owner.lower() == other.owner.lower() and not self.is_same_as(other)

    def head_name(self, source: "Address", branch: str) -> str:
        """Return the name that a pull request to this repository gives the branch of `source`."""
        if self.is_same_as(source):
            return branch
        if not self.is_sibling_of(source):
            return f"{source.owner}:{branch}"
        return f"{source.owner}{':' if self.site == GITHUB else '/'}{source.name}:{branch}"

    def link_to_open(self, base: str, source: "Address", branch: str) -> str:
        head = quote(self.head_name(source, branch), safe="/:")
        return f"{self.site}/{self.full_name}/compare/{quote(base)}...{head}?expand=1"


class Login(Struct, frozen=True):
    site: str
    token: str
    source: str  # where it was found
    is_for_gitea: bool = False  # Such a token goes to no other kind of server.

    def __repr__(self) -> str:
        return f"Login({self.site}, from {self.source})"


def address_of(repo: Repository, remote: str | None, *, push: bool = False) -> Address | None:
    urls = urls_of(repo, remote, push=push) if remote else []
    return next(filter(None, map(parse_address, urls)), None)


def parse_address(url: str) -> Address | None:
    """Parse a remote's URL. Return None for a path, or a URL that does not end in an owner and a name."""
    if "://" not in url and (short := re.fullmatch(r"([^/:]+):/?([^:]*)", url)):
        url = f"ssh://{short[1]}/{short[2]}"
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        return None
    *prefix, owner, name = ["", *parts.path.rstrip("/").removesuffix(".git").split("/")]
    # With a backslash or the like in it, two programs may take the URL for two different hosts.
    if not parts.hostname or not re.fullmatch(r"[\w:][\w.:-]*", parts.hostname):
        return None
    if not all(re.fullmatch(r"\w[\w.-]*|\.[\w-][\w.-]*", word) for word in (owner, name)):
        return None
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    if host in ("github.com", "www.github.com", "ssh.github.com"):
        return Address(GITHUB, owner, name)
    folders = "".join(f"/{folder}" for folder in prefix if folder)
    if parts.scheme in ("http", "https"):
        return Address(f"{parts.scheme}://{host}{f':{port}' if port else ''}{folders}", owner, name)
    return Address(f"https://{host}", owner, name, True) if "ssh" in parts.scheme and not folders else None
