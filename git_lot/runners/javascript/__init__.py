"""JavaScript and TypeScript on node: Jest, Vitest, Mocha, node:test and TAP, with the package managers."""

from git_lot.runners.ecosystems import Ecosystem

ECOSYSTEM = Ecosystem(
    runners={
        "jest": r"jest(\.js)?|react-scripts|craco",
        "mocha": r"_?mocha|mocha\.js",
        "node": "node|tsx|borp",
        "tap": "tape?|ava|bats",
        "vitest": r"vitest(\.mjs)?",
    },
    programs="node npm npx pnpm yarn bun deno corepack jest vitest mocha tsc eslint prettier biome",
    noticed_programs="bats",
    manifests="package.json",
    dependency_files="""
        package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml pnpm-workspace.yaml yarn.lock
        bun.lock*
    """,
    suffixes=".js .cjs .mjs .jsx .ts .cts .mts .tsx .vue .svelte",
    variables="VOLTA_HOME NVM_DIR COREPACK_HOME PNPM_HOME npm_config_cache PLAYWRIGHT_BROWSERS_PATH",
    download_variables="""
        NODE_EXTRA_CA_CERTS NPM_CONFIG_CAFILE NPM_CONFIG_REGISTRY NPM_CONFIG_PROXY NPM_CONFIG_HTTPS_PROXY
        YARN_REGISTRY YARN_NPM_REGISTRY_SERVER COREPACK_NPM_REGISTRY
    """,
    steering_variables="""
        NODE_OPTIONS NODE_PATH NODE_TEST_CONTEXT MOCHA_OPTIONS JEST_JASMINE BUN_OPTIONS
        NPM_CONFIG_NODE_OPTIONS NPM_CONFIG_SCRIPT_SHELL NPM_CONFIG_IGNORE_SCRIPTS NPM_CONFIG_USERCONFIG
    """,
    installed="node_modules",
)
