# Builds every package for a tag such as v1.2.3, tests them, and attaches them to a draft release. It publishes nothing.
# actionlint checks this file, but it has not been run.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  macos:
    runs-on: macos-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: scripts/packaging/build macos-aarch64 macos-x86_64
      - name: Check that the binary starts, and that the tag is its version
        run: |
          version=${GITHUB_REF_NAME#v}
          test "$("dist/mcp-postgresql-$version-macos-aarch64" --version)" = "mcp-postgresql $version"
      - uses: actions/upload-artifact@v4
        with:
          name: macos
          path: dist

  packages:
    needs: macos
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          name: macos
          path: dist
      - run: scripts/packaging/build linux-x86_64 linux-aarch64 windows-x86_64
      - run: scripts/packaging/pack
      - run: scripts/test-release
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: dist

  draft:
    needs: packages
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: packages
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag dist/*
        env:
          GH_TOKEN: ${{ github.token }}
