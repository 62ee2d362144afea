# Copy to .github/workflows/lot.yml, and set the repository variable GIT_LOT_SOURCE
# to a path or a git URL that pip can install: git+https://HOST/PATH/git-lot.git@COMMIT
name: lot

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions:
  contents: read

env:
  GIT_LOT_SOURCE: ${{ vars.GIT_LOT_SOURCE }}

jobs:
  gate:
    if: github.event_name != 'push'
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        gate: [lint, test] # every gate of the contract
    steps:
      - uses: actions/checkout@v4
      - run: pipx install "$GIT_LOT_SOURCE"
      # Install the project's own tools and dependencies here.
      # The summary is indented, so that it is shown as it is.
      - run: |
          set -o pipefail
          git lot verify --commit HEAD --to "$TARGET" --gate "$GATE" 2>&1 |
            sed 's/^/    /' | tee -a "$GITHUB_STEP_SUMMARY"
        env:
          TARGET: ${{ github.base_ref || github.event.merge_group.base_ref }}
          GATE: ${{ matrix.gate }}

  audit:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: pipx install "$GIT_LOT_SOURCE"
      # To judge commits that have no receipt, install the project's tools too, and add --rerun.
      - run: |
          if [ "$BEFORE" = 0000000000000000000000000000000000000000 ]; then
            echo "This is the branch's first push. Auditing begins with the next."
          else
            git lot audit --markdown "$BEFORE..HEAD"
          fi >> "$GITHUB_STEP_SUMMARY"
        env:
          BEFORE: ${{ github.event.before }}
