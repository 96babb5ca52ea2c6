# Builds the wheels and the npm package for Linux and macOS, on x86-64 and Arm, and tries each on its own platform.
# A tag also attaches them to a draft release, which a person publishes. docs/formats.md has the steps of a release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        runner: &runners [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: maturin
        run: sed 's/maturin==/version=v/' sdk/requirements-build.txt >>"$GITHUB_OUTPUT"
      # On Linux it builds in a container with an old glibc, so that the binary runs on most distributions.
      - uses: PyO3/maturin-action@v1
        with:
          maturin-version: ${{ steps.maturin.outputs.version }}
          rust-toolchain: "1.95"
          manylinux: "2_28"
          working-directory: sdk/python
          args: --locked --profile dist --out ../../packages
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: packages

  npm:
    needs: wheel
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          pattern: wheel-*
          merge-multiple: true
          path: packages
      - run: sdk/npm-from-wheels packages packages/*.whl
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: packages

  try:
    needs: npm
    strategy:
      fail-fast: false
      matrix:
        runner: *runners
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          name: packages
          path: packages
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: sdk/try "$PWD/packages" "$PWD"

  draft:
    if: github.ref_type == 'tag'
    needs: try
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: packages
          path: packages
      - run: gh release create "$GITHUB_REF_NAME" packages/* --draft --verify-tag --notes "See CHANGELOG.md."
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
