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
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - name: Build the image, and take the program out of it
        run: |
          version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml | head -n 1)
          docker build --tag "kueue-conformance:$version" .
          mkdir dist
          docker save --output dist/image.tar "kueue-conformance:$version"
          docker cp "$(docker create "kueue-conformance:$version"):/usr/local/bin/kueue-conformance" dist/
      - uses: actions/upload-artifact@v7
        with:
          name: dist
          path: dist
          retention-days: 1

  conformance:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        kubernetes: ["1.30", "1.32", "1.34"]
    env:
      KUEUE_CONFORMANCE_BACKEND: kind
      KUEUE_CONFORMANCE_KUBERNETES: ${{ matrix.kubernetes }}
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: dist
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
          name: reports-${{ matrix.kubernetes }}
          path: reports
