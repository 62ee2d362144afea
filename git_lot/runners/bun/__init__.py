"""Bun: `bun test`."""

from git_lot.runners.ecosystems import Ecosystem

ECOSYSTEM = Ecosystem(
    runners={"bun": "bun"}, programs="bun bunx", noticed_programs="bun", variables="BUN_INSTALL"
)
