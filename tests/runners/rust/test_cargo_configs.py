"""The files that cargo's config includes are protected like the config itself."""

import pytest
from runners.direct import Files

from git_lot.rules.contract import Gate
from git_lot.rules.protection import ProtectedPaths
from git_lot.runners.suite import suite_for

FILES = {
    "rs/Cargo.toml": '[package]\nname = "c"',
    ".cargo/config.toml": 'include = ["../ci/shared.toml", { path = "local.toml", optional = true }]',
    "ci/shared.toml": '[[include]]\npath = "more/nested.toml"\n[[include]]\npath = "../.cargo/config.toml"',
    "ci/given.toml": 'include = ["by-given.toml"]',
}


@pytest.mark.parametrize("subcommand", ["test", "clippy"])
def test_included_files_are_harness(subcommand):
    suite = suite_for(Gate(f"cargo {subcommand} --config ../ci/given.toml", cwd="rs"), Files(FILES))
    protected = ProtectedPaths(suite.protections)
    included = [
        ".cargo/local.toml",
        "ci/shared.toml",
        "ci/more/nested.toml",
        "ci/given.toml",
        "ci/by-given.toml",
    ]
    assert list(filter(protected.is_harness, [*included, "ci/other.toml"])) == included
