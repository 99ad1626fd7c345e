name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        script: [.ci/run, scripts/check-install]
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      CARGO_PROFILE_RELEASE_OPT_LEVEL: 0 # Only the install check makes release builds.
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The install check clones the checkout.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - run: ${{ matrix.script }}
