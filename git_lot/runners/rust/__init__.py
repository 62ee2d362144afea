"""Rust: `cargo test` and nextest."""

from git_lot.runners.ecosystems import Ecosystem

ECOSYSTEM = Ecosystem(
    runners={"cargo": "cargo", "nextest": "cargo(-nextest)?"},
    programs="cargo cargo-nextest rustc rustfmt",
    noticed_programs="cargo",
    manifests="Cargo.toml",
    dependency_files="Cargo.toml Cargo.lock",
    suffixes=".rs",
    variables="CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN",
    download_variables="""
        RUSTUP_DIST_SERVER RUSTUP_AUTO_INSTALL CARGO_HTTP_CAINFO CARGO_HTTP_PROXY CARGO_NET_OFFLINE
        CARGO_NET_GIT_FETCH_WITH_CLI
    """,
    steering_variables="""
        RUSTFLAGS RUSTDOCFLAGS RUSTC RUSTC_WRAPPER RUSTC_WORKSPACE_WRAPPER CARGO_ENCODED_RUSTFLAGS
        CARGO_BUILD_RUST* CARGO_TARGET_*_RUNNER CARGO_ALIAS_* NEXTEST_*
    """,
)
