"""What is known of development tools by name: their programs, and the variables that they go by."""

from collections.abc import Mapping

from git_lot.runners.ecosystems import Ecosystem, ecosystems

# The tools that have no folder of their own.
_OTHERS = Ecosystem(
    runners={},
    programs="""
        true false test echo sleep cmp diff grep git make gmake just task bazel pre-commit prek
        dotnet swift zig mix perl prove bats shellcheck shfmt actionlint hadolint yamllint terraform
    """,
    variables="ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR SDKMAN_DIR DOTNET_ROOT NUGET_PACKAGES",
    download_variables="""
        HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE CURL_CA_BUNDLE
        GIT_SSL_CAINFO
    """,
    steering_variables="""
        MAKEFLAGS GNUMAKEFLAGS MAKEFILES SKIP PERL5OPT PERL5LIB BASH_ENV ENV SHELLOPTS
        LD_PRELOAD LD_AUDIT DYLD_INSERT_LIBRARIES GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_CONFIG* GIT_LOT_*
    """,
)
ALL_TOOLS = (_OTHERS, *ecosystems().values())
# These variables would point a gate at the workspace's own build folders or environment.
WORKSPACE_VARIABLES = r"CARGO_\w*(TARGET|BUILD)_DIR|VIRTUAL_ENV|UV_PROJECT_ENVIRONMENT"


def compiler_names(env: Mapping[str, str]) -> tuple[str, ...]:
    """Return the compilers that a build of any language may call."""
    return env.get("CC", "cc"), env.get("CXX", "c++")


def is_searched_upwards(name: str) -> bool:
    """Return True if tools look for a folder of this name in every directory above a project."""
    return name.startswith(".") or name == "node_modules"
