name: kind

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - name: Build the program and the image
        run: |
          rustup default stable && rustup update stable
          cargo install --locked --path . --root .
          version=$(bin/kueue-conformance --version | cut -d ' ' -f 2)
          docker build --tag "kueue-conformance:$version" .
          docker save --output bin/image.tar "kueue-conformance:$version"
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ matrix.runner }}
          path: bin
          retention-days: 1

  # GitHub's macOS machines cannot run Docker.
  macos:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - run: rustup default stable && rustup update stable
      - run: cargo run --locked -- lint

  process:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
        kubernetes: ["1.35", "1.36", "1.37"]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: dist-${{ matrix.runner }}
      - run: chmod +x kueue-conformance && ./kueue-conformance run --kubernetes ${{ matrix.kubernetes }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: process-${{ matrix.runner }}-${{ matrix.kubernetes }}
          path: reports

  kind:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04]
        kubernetes: ["1.30", "1.34", "1.35", "1.36", "1.37"]
        include:
          - {runner: ubuntu-24.04-arm, kubernetes: "1.37"}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      KUEUE_CONFORMANCE_BACKEND: kind
      KUEUE_CONFORMANCE_KUBERNETES: ${{ matrix.kubernetes }}
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: dist-${{ matrix.runner }}
      - name: Prepare
        run: |
          docker load --input image.tar
          chmod +x kueue-conformance
          # Several nodes on one machine exhaust the default limits.
          sudo sysctl fs.inotify.max_user_watches=524288 fs.inotify.max_user_instances=512
      - name: Core scenarios and real containers
        run: ./kueue-conformance run --tags '@core or @containers' --out reports/core
      - name: Upgrades and node loss
        if: ${{ !cancelled() }}
        run: ./kueue-conformance run --name '^upgrades\.(control-plane|node-upgrade|node-loss)$' --out reports/upgrades
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: kind-${{ matrix.runner }}-${{ matrix.kubernetes }}
          path: reports
