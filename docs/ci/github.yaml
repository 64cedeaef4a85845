# Copy to .github/workflows/. It expects the variable KUEUE_CONFORMANCE_GIT to hold the URL of a kueue-conformance
# repository, and `make manager manifests` to build what conformance.yaml, your target file, names.
# KUEUE_CONFORMANCE_RELEASE, a tag such as v0.1.0, downloads that release from a repository on GitHub. Without it the
# program is built, from KUEUE_CONFORMANCE_REVISION or else the default branch.
name: conformance

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  VERSIONS: "1.32,1.33,1.34"

jobs:
  suite:
    runs-on: ubuntu-24.04
    outputs:
      versions: ${{ steps.list.outputs.versions }}
    steps:
      - name: Download the suite
        if: ${{ vars.KUEUE_CONFORMANCE_RELEASE }}
        env:
          SOURCE: ${{ vars.KUEUE_CONFORMANCE_GIT }}
          RELEASE: ${{ vars.KUEUE_CONFORMANCE_RELEASE }}
        run: |
          file=kueue-conformance-$(uname -s)-$(uname -m)
          curl --fail --location --remote-name-all "${SOURCE%.git}/releases/download/$RELEASE/$file"{,.sha256}
          sha256sum --check "$file.sha256"
          install -D "$file" bin/kueue-conformance
      - name: Build the suite
        if: ${{ !vars.KUEUE_CONFORMANCE_RELEASE }}
        env:
          SOURCE: ${{ vars.KUEUE_CONFORMANCE_GIT }}
          REVISION: ${{ vars.KUEUE_CONFORMANCE_REVISION }}
        run: |
          rustup default stable && rustup update stable
          cargo install --locked --root . --git "$SOURCE" ${REVISION:+--rev "$REVISION"} kueue-conformance
      - uses: actions/upload-artifact@v7
        with:
          name: suite
          path: bin/kueue-conformance
      - id: list
        run: echo "versions=$(jq --null-input --compact-output 'env.VERSIONS | split(",")')" >>"$GITHUB_OUTPUT"

  run:
    needs: suite
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        kubernetes: ${{ fromJSON(needs.suite.outputs.versions) }}
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v7
      - run: make manager manifests
      - uses: actions/download-artifact@v8
        with:
          name: suite
      - uses: actions/cache@v6
        with:
          path: ~/.cache/kueue-conformance
          key: kubernetes-${{ matrix.kubernetes }}-${{ matrix.shard }}-${{ hashFiles('kueue-conformance') }}
      - name: Run one shard
        run: |
          chmod +x kueue-conformance
          ./kueue-conformance run --target conformance.yaml --kubernetes ${{ matrix.kubernetes }} --shard ${{ matrix.shard }}/2
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: part-${{ matrix.kubernetes }}-${{ matrix.shard }}
          path: reports

  # Make this the required check. It runs whatever became of the others, since a skipped check counts as passed.
  verdict:
    needs: run
    if: ${{ always() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: parts
      - name: Merge
        run: |
          chmod +x parts/suite/kueue-conformance
          parts/suite/kueue-conformance report parts/part-* --kubernetes "$VERSIONS" --out reports
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: reports
          path: reports
