"""Which of the user's variables a gate gets."""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from git_lot.repo.config import Config
from git_lot.rules.problems import Code, LotError
from git_lot.rules.tokens import token_holders
from git_lot.runners.environments.tools import ALL_TOOLS

BASIC = "HOME USER LOGNAME LANG LC_ALL LC_CTYPE TZ TMPDIR XDG_CACHE_HOME".split()
# Where toolchains and their libraries are, and which version to use.
TOOLCHAINS = [name for tools in ALL_TOOLS for name in tools.variables.split()]
# How to reach a registry. They are matched in any case, and do not end reuse.
DOWNLOADS = [name for tools in ALL_TOOLS for name in tools.download_variables.split()]
# These can choose tests, or load code into a runner. They are matched in any case.
STEERING = [name for tools in ALL_TOOLS for name in tools.steering_variables.split()]
_CREDENTIALS = r"(^|://)[^/\s]*@|\?\w+="


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) if "*" in pattern else name == pattern for pattern in patterns)


def steers_a_runner(name: str) -> bool:
    """Return True if only a gate's `env` can let this variable in."""
    return _matches(name.upper(), STEERING)


def may_load_code(name: str) -> bool:
    return steers_a_runner(name) or name.startswith(("LD_", "DYLD_"))


def _patterns(config: Config, key: str) -> tuple[str, ...]:
    patterns = config.personal_list(key)
    for pattern in patterns:
        if not re.fullmatch(r"[A-Za-z_*][\w*]*", pattern):
            # What follows the name may be a secret.
            start = re.split(r"[^\w*]", pattern)[0]
            message = f"'{key}' takes one variable's name, but has a value that begins '{start}'"
            hint = "give each name alone, with no '=' or ',': git config --global --edit"
            raise LotError.of(Code.SETTINGS_INVALID, message, hint)
    return patterns


def _wanted(config: Config) -> tuple[str, ...]:
    """Return the patterns of `lot.env`. Raises if one would let in a variable that steers a runner."""
    patterns = _patterns(config, "lot.env")
    for pattern in patterns:
        covered = [name for name in STEERING if _matches(name, [pattern.upper()])]
        if covered or steers_a_runner(pattern):
            message = f"'lot.env' would let in {(covered or [pattern])[0]}, which can change what a gate runs"
            hint = (
                "only a gate's 'env' in the contract may name it; take it out: "
                f"git config --global --fixed-value --unset-all lot.env '{pattern}'"
            )
            raise LotError.of(Code.SETTINGS_INVALID, message, hint)
    return patterns


def kept_out(config: Config, names: Iterable[str]) -> set[str]:
    """Return those of these names that `lot.withhold` keeps from gates, or that hold a forge's token."""
    patterns, tokens = _patterns(config, "lot.withhold"), token_holders(os.environ)
    return {name for name in names if name in tokens or _matches(name, patterns)}


def let_in(config: Config) -> list[str]:
    """Return the names of the user's variables that gates get because of `lot.env`."""
    patterns = _wanted(config)
    names = {name for name in os.environ if _matches(name, patterns) and not steers_a_runner(name)}
    return sorted(names - kept_out(config, names))


def passed(config: Config, named_by_gate: Iterable[str]) -> dict[str, str]:
    """Return the user's variables that a run depends on."""
    usual, tokens = {*BASIC, *TOOLCHAINS}, token_holders(os.environ)
    names = [*sorted(usual - kept_out(config, usual)), *let_in(config), *named_by_gate]
    return {name: os.environ[name] for name in names if name in os.environ and name not in tokens}


def for_downloads(config: Config) -> dict[str, str]:
    """Return the user's proxies, registries and certificates, but for an address that holds a password or token."""
    names = {name for name in os.environ if name.upper() in DOWNLOADS}
    names -= kept_out(config, names)
    return {name: os.environ[name] for name in sorted(names) if not re.search(_CREDENTIALS, os.environ[name])}
