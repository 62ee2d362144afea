"""Which of the user's variables a gate gets."""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from git_lot.repo.config import Config
from git_lot.rules.problems import Code, LotError
from git_lot.rules.tokens import token_holders
from git_lot.runners.ecosystems import ecosystems

BASIC = "HOME USER LOGNAME LANG LC_ALL LC_CTYPE TZ TMPDIR XDG_CACHE_HOME".split()
# Where toolchains and their libraries are, and which version to use.
TOOLCHAINS = "ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR SDKMAN_DIR DOTNET_ROOT NUGET_PACKAGES".split()
# How to reach a registry. They are matched in any case, and do not end reuse.
DOWNLOADS = """
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO
""".split()
# These can choose tests, or load code into a runner. They are matched in any case.
STEERING = """
    MAKEFLAGS GNUMAKEFLAGS MAKEFILES SKIP PERL5OPT PERL5LIB BASH_ENV ENV SHELLOPTS
    LD_PRELOAD LD_AUDIT DYLD_INSERT_LIBRARIES GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_CONFIG* GIT_LOT_*
""".split()
for _ecosystem in ecosystems().values():
    TOOLCHAINS += _ecosystem.variables.split()
    DOWNLOADS += _ecosystem.download_variables.split()
    STEERING += _ecosystem.steering_variables.split()
_CREDENTIALS = r"(^|://)[^/\s]*@|\?\w+="


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) if "*" in pattern else name == pattern for pattern in patterns)


def steers_a_runner(name: str) -> bool:
    """Whether only a gate's `env` can let this variable in."""
    return _matches(name.upper(), STEERING)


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
    """Those of these names that `lot.withhold` keeps from gates, or that hold a forge's token."""
    patterns, tokens = _patterns(config, "lot.withhold"), token_holders(os.environ)
    return {name for name in names if name in tokens or _matches(name, patterns)}


def let_in(config: Config) -> list[str]:
    """The user's variables that gates get because of `lot.env`."""
    patterns = _wanted(config)
    names = {name for name in os.environ if _matches(name, patterns) and not steers_a_runner(name)}
    return sorted(names - kept_out(config, names))


def passed(config: Config, named_by_gate: Iterable[str]) -> dict[str, str]:
    """The user's variables that a run depends on."""
    usual = BASIC + TOOLCHAINS
    kept = kept_out(config, usual)
    names = [*(name for name in usual if name not in kept), *let_in(config), *named_by_gate]
    tokens = token_holders(os.environ)
    return {name: os.environ[name] for name in names if name in os.environ and name not in tokens}


def for_downloads(config: Config) -> dict[str, str]:
    """The user's proxies, registries and certificates, but for an address that holds a password or token."""
    names = {name for name in os.environ if name.upper() in DOWNLOADS}
    names -= kept_out(config, names)
    return {name: os.environ[name] for name in sorted(names) if not re.search(_CREDENTIALS, os.environ[name])}
