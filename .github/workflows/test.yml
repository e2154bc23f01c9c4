# Runs the tests on real Windows, macOS and Linux machines. `.ci/run` has the lints and the other checks.
name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  CARGO_INCREMENTAL: "0"
  CARGO_PROFILE_DEV_DEBUG: "false"

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest, ubuntu-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      # The tests of the derive compare the compiler's messages, which change between versions.
      - name: Install Rust
        run: rustup toolchain install 1.95.0 --profile minimal --no-self-update && rustup default 1.95.0
      - name: Install what the tests drive
        run: |
          python3 -m pip install msgpack
          if [[ $RUNNER_OS == Linux ]]; then
            sudo apt-get update -qq
            sudo apt-get install -y -qq strace valgrind
          fi
      # Some tests build crates of their own, offline.
      - run: cargo fetch --locked
      - run: cargo test --locked --all-features --no-fail-fast
      # Optimised code uses the stack differently.
      - run: cargo test --locked --release --features serde --test stack
