"""Which of the user's variables a gate gets."""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from git_lot.repo.config import Config
from git_lot.rules.problems import Code, LotError
from git_lot.rules.tokens import token_holders

_BASIC = "HOME USER LOGNAME LANG LC_ALL LC_CTYPE TZ TMPDIR XDG_CACHE_HOME"
# Where toolchains and their libraries are, and which version to use.
_TOOLCHAINS = """
    CC CXX SDKROOT DEVELOPER_DIR CMAKE_PREFIX_PATH CMAKE_GENERATOR PKG_CONFIG_PATH VCPKG_ROOT CONAN_HOME
    CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN GOROOT GOPATH GOCACHE GOMODCACHE GOTOOLCHAIN CGO_ENABLED
    JAVA_HOME GRADLE_HOME GRADLE_USER_HOME MAVEN_HOME MAVEN_USER_HOME M2_HOME ANDROID_HOME ANDROID_SDK_ROOT
    GEM_HOME GEM_PATH BUNDLE_PATH BUNDLE_APP_CONFIG BUNDLE_USER_HOME RBENV_ROOT RBENV_VERSION
    COMPOSER_HOME COMPOSER_CACHE_DIR DOTNET_ROOT NUGET_PACKAGES
    CONDA_PREFIX PYENV_ROOT PYENV_VERSION UV_CACHE_DIR UV_PYTHON_INSTALL_DIR
    ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR SDKMAN_DIR
    VOLTA_HOME NVM_DIR COREPACK_HOME PNPM_HOME npm_config_cache PLAYWRIGHT_BROWSERS_PATH
"""
# How to reach a registry. They are matched in any case, and do not end reuse.
_DOWNLOADS = """
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY
    SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS
    GIT_SSL_CAINFO PIP_CERT CARGO_HTTP_CAINFO NPM_CONFIG_CAFILE COMPOSER_CAFILE UV_NATIVE_TLS
    GOPROXY GOPRIVATE GONOPROXY GOSUMDB GONOSUMDB GOINSECURE
    RUSTUP_DIST_SERVER RUSTUP_AUTO_INSTALL CARGO_HTTP_PROXY CARGO_NET_OFFLINE CARGO_NET_GIT_FETCH_WITH_CLI
    PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_FIND_LINKS PIP_TRUSTED_HOST PIP_NO_INDEX
    UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL UV_FIND_LINKS UV_OFFLINE UV_PYTHON_INSTALL_MIRROR
    NPM_CONFIG_REGISTRY NPM_CONFIG_PROXY NPM_CONFIG_HTTPS_PROXY YARN_REGISTRY YARN_NPM_REGISTRY_SERVER
    COREPACK_NPM_REGISTRY MVNW_REPOURL
"""
# These can choose tests, or load code into a runner. They are matched in any case.
_STEERING = """
    PYTEST_ADDOPTS PYTEST_PLUGINS PYTEST_DISABLE_PLUGIN_AUTOLOAD PYTHONPATH PYTHONHOME PYTHONSTARTUP
    PYTHONOPTIMIZE PYTHONWARNINGS PYTHONUSERBASE PYTHONSAFEPATH PYTHONPYCACHEPREFIX PYTHONINSPECT
    DJANGO_SETTINGS_MODULE COVERAGE_RCFILE COVERAGE_PROCESS_START TOXENV TOX_* NOXSESSION UV_ENV_FILE SKIP
    NODE_OPTIONS NODE_PATH NODE_TEST_CONTEXT MOCHA_OPTIONS JEST_JASMINE BUN_OPTIONS
    NPM_CONFIG_NODE_OPTIONS NPM_CONFIG_SCRIPT_SHELL NPM_CONFIG_IGNORE_SCRIPTS NPM_CONFIG_USERCONFIG
    GOFLAGS GOENV GOWORK RUSTFLAGS RUSTDOCFLAGS RUSTC RUSTC_WRAPPER RUSTC_WORKSPACE_WRAPPER
    CARGO_ENCODED_RUSTFLAGS CARGO_BUILD_RUST* CARGO_TARGET_*_RUNNER CARGO_ALIAS_* NEXTEST_*
    JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS JAVA_OPTS CLASSPATH MAVEN_OPTS MAVEN_ARGS MAVEN_CONFIG
    GRADLE_OPTS RUBYOPT RUBYLIB SPEC_OPTS BUNDLE_GEMFILE PHPRC PHP_INI_SCAN_DIR PERL5OPT PERL5LIB
    MAKEFLAGS GNUMAKEFLAGS MAKEFILES GTEST_FILTER BASH_ENV ENV SHELLOPTS LD_PRELOAD LD_AUDIT DYLD_INSERT_LIBRARIES
    GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_CONFIG* GIT_LOT_*
"""
_CREDENTIALS = r"(^|://)[^/\s]*@|\?\w+="


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) if "*" in pattern else name == pattern for pattern in patterns)


def steers_a_runner(name: str) -> bool:
    """Whether only a gate's `env` can let this variable in."""
    return _matches(name.upper(), _STEERING.split())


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
        covered = [name for name in _STEERING.split() if _matches(name, [pattern.upper()])]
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
    usual = f"{_BASIC} {_TOOLCHAINS}".split()
    kept = kept_out(config, usual)
    names = [*(name for name in usual if name not in kept), *let_in(config), *named_by_gate]
    tokens = token_holders(os.environ)
    return {name: os.environ[name] for name in names if name in os.environ and name not in tokens}


def for_downloads(config: Config) -> dict[str, str]:
    """The user's proxies, registries and certificates, but for an address that holds a password or token."""
    known = set(_DOWNLOADS.split())
    names = {name for name in os.environ if name.upper() in known}
    names -= kept_out(config, names)
    return {name: os.environ[name] for name in sorted(names) if not re.search(_CREDENTIALS, os.environ[name])}
