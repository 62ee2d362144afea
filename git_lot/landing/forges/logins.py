"""Finding the token for a repository's forge: in a variable, or in the login of `gh` or `tea`."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from git_lot.landing.forges.address import GITHUB, Address, Login
from git_lot.landing.forges.client import has_extra, require_extra
from git_lot.landing.forges.forge import Forge
from git_lot.landing.forges.gitea import Gitea, is_gitea
from git_lot.landing.forges.github import GitHub
from git_lot.rules.problems import Code, LotError
from git_lot.rules.tokens import FORGE_TOKENS, GITEA_TOKENS, GITHUB_TOKENS


def how_to_log_in(address: Address) -> str:
    if address.site == GITHUB:
        return "set GH_TOKEN, or run: gh auth login"
    return (
        f"for Gitea or Forgejo, set GITEA_TOKEN and GITEA_SERVER_URL={shlex.quote(address.site)}, "
        "or run 'tea login add'; for GitHub Enterprise: gh auth login"
    )


def connect(address: Address) -> Forge | None:
    """Return the repository on its forge, or None if there is no token for it."""
    for login in _logins(address):
        located = replace(address, site=login.site)
        if login.site != GITHUB and is_gitea(login.site):
            return Gitea(located, login)
        if not login.is_for_gitea:
            return GitHub(located, login)
    _refuse_unnamed_token(address)
    return None


def _refuse_unnamed_token(address: Address) -> None:
    """Raise if the forge is a Gitea, and a Gitea token is set without the variable that names its server."""
    for name, site_variable in GITEA_TOKENS.items():
        is_unnamed = _variable(name) and not _variable(site_variable)
        if is_unnamed and address.site != GITHUB and is_gitea(address.site):
            message = f"{name} is not sent to '{address.site}', since {site_variable} names no server for it"
            hint = f"if the token is for that server: export {site_variable}={shlex.quote(address.site)}"
            raise LotError.of(Code.FORGE_FAILED, message, hint)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def require_forge(address: Address | None) -> Forge:
    if address is None:
        hint = "name a remote on GitHub, Gitea or Forgejo: git lot land --queue --remote <name>"
        raise LotError.of(Code.FORGE_FAILED, "the target's remote has no URL of a forge", hint)
    require_extra()
    if forge := connect(address):
        return forge
    raise LotError.of(Code.FORGE_FAILED, f"there is no token for '{address.site}'", how_to_log_in(address))


def _logins(address: Address) -> Iterator[Login]:
    """Yield the logins whose owner named the address's server for them, the first choice first."""
    for name, site_variable in FORGE_TOKENS.items():
        site = _variable(site_variable).rstrip("/")
        if site and "://" not in site:
            site = f"{urlsplit(address.site).scheme}://{site}"
        elif not site and name in GITHUB_TOKENS:
            site = GITHUB
        token = _variable(name)
        if token and address.is_on(site) and not (site == GITHUB and name in GITEA_TOKENS):
            yield Login(_no_less_secure(site, address), token, name, name in GITEA_TOKENS)
    if has_extra():
        yield from _tea_logins(address)
        yield from _gh_logins(address)


def _no_less_secure(site: str, address: Address) -> str:
    return address.site if address.site.startswith("https:") and not address.is_ssh else site


class _TeaLogin(Struct):
    url: str = ""
    token: str = ""
    ssh_host: str = ""


class _TeaConfig(Struct):
    logins: list[_TeaLogin] | None = None


def _tea_logins(address: Address) -> Iterator[Login]:
    usual = "Library/Application Support" if os.uname().sysname == "Darwin" else ".config"
    path = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / usual, "tea/config.yml")
    if not path.is_file():
        return
    try:
        config = msgspec.yaml.decode(path.read_bytes(), type=_TeaConfig | None)
    except msgspec.DecodeError:
        # Its own message would quote the file.
        message = f"'{path}' can't be read as tea's logins"
        raise LotError.of(Code.SETTINGS_INVALID, message, "correct it, or remove it") from None
    for login in (config and config.logins) or ():
        site = login.url.rstrip("/")
        if login.token and (address.is_on(site) or (address.is_ssh and address.is_on(f"//{login.ssh_host}"))):
            yield Login(_no_less_secure(site, address), login.token, "tea's login", is_for_gitea=True)


def _gh_logins(address: Address) -> Iterator[Login]:
    # A login of gh is for a host's root, and gh answers for a subdomain of GitHub's with the parent's token.
    is_root = re.fullmatch(r"https://[^/]+", address.site)
    is_subdomain = re.search(r"\.(github\.com|github\.localhost|[^.]+\.ghe\.com)\b", address.site)
    if not is_root or is_subdomain or not (program := shutil.which("gh")):
        return
    # It would answer with a variable's token, whichever host that is for.
    env = {name: value for name, value in os.environ.items() if name not in FORGE_TOKENS}
    argv = [program, "auth", "token", "--hostname", urlsplit(address.site).netloc]
    done = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if not done.returncode and (token := done.stdout.decode(errors="replace").strip()):
        yield Login(address.site, token, "gh's login")
