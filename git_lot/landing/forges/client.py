"""Requests to a forge's REST API. PyGithub's transport serves Gitea as well, whose API follows GitHub's."""

import re
import shlex
import time
from collections.abc import Mapping
from importlib.util import find_spec
from ipaddress import ip_address
from itertools import count
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

import msgspec

from git_lot.extras import install_command
from git_lot.landing.forges.address import Login
from git_lot.repo.tracing import traced
from git_lot.rules.commits import one_line
from git_lot.rules.problems import Code, LotError, Problem

T = TypeVar("T")
_TIMEOUT = 20  # seconds
_RUN_AGAIN = "check that the forge is up, then run the command again"
_GIVE = "give the token in"


class ForgeError(LotError):
    def __init__(self, message: str, hint: str = _RUN_AGAIN, status: int = 0, said: str = "") -> None:
        super().__init__(Problem(Code.FORGE_FAILED, message, hint))
        self.status, self.said = status, said  # the forge's answer, if it gave one

    @property
    def names_permission(self) -> bool:
        return self.hint.startswith(_GIVE)

    @property
    def is_unanswered(self) -> bool:
        """Return True if the forge may have carried out the request, or may still do so."""
        return self.status in (0, 502, 503, 504)

    @property
    def affects_all_requests(self) -> bool:
        """Return True for a token that is not valid, and for a rate limit."""
        return self.status in (401, 429)


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    text: str


def has_extra() -> bool:
    return bool(find_spec("github"))


def require_extra() -> None:
    if not has_extra():
        hint = f"install it: {install_command('forge')}"
        raise LotError.of(Code.EXTRA_MISSING, "pull requests need PyGithub", hint)


class Client:
    def __init__(self, api: str, login: Login | None, seconds_between_writes: float = 0) -> None:
        require_extra()
        from github import Auth, Github
        from urllib3 import Retry

        if login:
            _check_sendable(login, api)
        self._api, self._login = api, login
        # A write that failed may have been carried out, so only reads are repeated.
        retry = Retry(
            2,
            backoff_factor=0.5,
            status_forcelist=(500, 502, 503, 504),
            allowed_methods=("GET",),
            raise_on_status=False,
            respect_retry_after_header=False,
        )
        self._requester = Github(
            base_url=api,
            auth=Auth.Token(login.token) if login else None,
            timeout=_TIMEOUT,
            retry=retry,
            user_agent="git-lot",
            seconds_between_requests=None,
            seconds_between_writes=seconds_between_writes,
        ).requester

    def attempt(self, verb: str, path: str, body: object = None, query: Mapping[str, object] = {}) -> Reply:
        """Send a request and return any answer, or raise if none came. No redirect to another host is followed."""
        headers = {"Accept": "application/json", "X-GitHub-Api-Version": "2022-11-28"}
        try:
            with traced(f"{verb} {path}"):
                return Reply(*self._requester.requestJson(verb, path, dict(query), headers, body))
        except (OSError, RuntimeError) as error:
            raise ForgeError(f"'{self._api}' gave no answer: {self._without_token(str(error))}") from None

    def send(self, verb: str, path: str, body: object = None, query: Mapping[str, object] = {}) -> Reply:
        reply = self.attempt(verb, path, body, query)
        if reply.status >= 300:
            raise self._refusal(f"{verb} {self._api}{path}", reply)
        return reply

    def read(self, kind: type[T], reply: Reply) -> T:
        try:
            return msgspec.json.decode(reply.text, type=kind)
        except msgspec.DecodeError as error:
            raise ForgeError(f"'{self._api}' gave an answer that can't be read: {error}") from None

    def get(self, kind: type[T], path: str) -> T:
        return self.read(kind, self.send("GET", path))

    def pages(self, kind: type[list[T]], path: str, query: Mapping[str, object] = {}) -> list[T]:
        """Return all pages of a list. They are asked for by number, so that a `Link` can't lead the token elsewhere."""
        items: list[T] = []
        for page in count(1):
            reply = self.send("GET", path, query={**query, "page": page})
            found = self.read(kind, reply)
            items += found
            # Some of Gitea's lists have only the count.
            total = reply.headers.get("x-total-count", "")
            is_short = total.isdigit() and len(items) < int(total)
            if not (found and (is_short or 'rel="next"' in reply.headers.get("link", ""))):
                break
        return items

    def _refusal(self, request: str, reply: Reply) -> ForgeError:
        said, headers = self._without_token(_message_in(reply.text)), reply.headers
        message = f"the forge answered {reply.status} to {request}: {said}"
        is_used_up = reply.status == 403 and headers.get("x-ratelimit-remaining") == "0"
        if is_used_up or reply.status == 429 or (reply.status == 403 and "rate limit" in said.lower()):
            hint = f"that is its rate limit; run the command again {_when_limit_ends(headers)}"
            return ForgeError(message, hint, 429, said)
        hint = _RUN_AGAIN
        if reply.status < 400:
            hint = "if the repository has moved, give the remote its new URL: git remote set-url <name> <url>"
        elif self._login and (permission := _lacking_permission(said, headers)):
            hint = f"{_GIVE} {self._login.source} the permission {permission}"
        elif self._login and reply.status in (401, 404):
            hint = f"check that the token in {self._login.source} is current, and is for this repository"
        elif reply.status < 500:
            hint = "do as the forge says, then run the command again"
        return ForgeError(message, hint, reply.status, said)

    def _without_token(self, text: str) -> str:
        return one_line(text.replace(self._login.token, "***") if self._login else text)


def _check_sendable(login: Login, api: str) -> None:
    """Raise if the token is malformed, or would leave this machine unencrypted."""
    if not re.fullmatch(r"[!-~]+", login.token):
        message = f"the token in {login.source} has a space or a character that no token has"
        raise LotError.of(Code.SETTINGS_INVALID, message, "copy it again from the forge")
    url = urlsplit(api)
    if url.scheme == "https":
        return
    host = url.hostname or ""
    message = f"the token in {login.source} is not sent to '{login.site}' over plain HTTP"
    if not _is_loopback(host):
        tunnel = shlex.join(["ssh", "-fN", "-L", f"3000:localhost:{url.port or 80}", host])
        hint = f"give the remote and the token an https:// URL, or http://localhost:3000 after: {tunnel}"
        raise ForgeError(message, hint)
    from urllib.request import getproxies, proxy_bypass  # It is slow to load.

    if getproxies().keys() & {"http", "all"} and not proxy_bypass(host):
        raise ForgeError(f"{message} through a proxy", f'go round it: export no_proxy="{host},$no_proxy"')


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _message_in(text: str) -> str:
    try:
        answer = msgspec.json.decode(text, type=dict[str, Any])
    except msgspec.DecodeError:
        return "no reason was given"
    details = [item.get("message") if isinstance(item, dict) else item for item in answer.get("errors") or ()]
    return "; ".join(str(part) for part in (answer.get("message"), *details) if part)


def _lacking_permission(said: str, headers: Mapping[str, str]) -> str:
    """Return the permission for want of which the forge refused, if it names one."""
    if scopes := re.search(r"required scope.*?\[(.+?)\]", said):  # Gitea
        return scopes[1]
    if "not accessible" in said:  # GitHub sends these headers with every answer.
        return headers.get("x-accepted-github-permissions") or headers.get("x-accepted-oauth-scopes", "")
    return ""


def _when_limit_ends(headers: Mapping[str, str]) -> str:
    if (seconds := headers.get("retry-after", "")).isdigit():
        return f"in {seconds} seconds"
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdigit():
        return time.strftime("after %H:%M", time.localtime(int(headers["x-ratelimit-reset"]) + 59))
    return "in a minute"
