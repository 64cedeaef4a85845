# Publishes the programs and the reference controller's image for a tag such as v0.1.0.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  program:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-musl, name: Linux-x86_64}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl, name: Linux-aarch64}
          - {runner: macos-15, target: aarch64-apple-darwin, name: Darwin-arm64}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      TARGET: ${{ matrix.target }}
      FILE: kueue-conformance-${{ matrix.name }}
    steps:
      - uses: actions/checkout@v7
      - if: ${{ runner.os == 'Linux' }}
        run: sudo apt-get update && sudo apt-get install --yes musl-tools
      - name: Build
        run: |
          rustup default stable && rustup update stable && rustup target add "$TARGET"
          cargo build --profile dist --locked --target "$TARGET" --bin kueue-conformance
          cp "target/$TARGET/dist/kueue-conformance" "$FILE"
          test "$("./$FILE" --version)" = "kueue-conformance ${GITHUB_REF_NAME#v}"
          shasum --algorithm 256 "$FILE" >"$FILE.sha256"
      - if: ${{ runner.os == 'Linux' }}
        run: '"./$FILE" run --profile core --require conformant'
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.name }}
          path: kueue-conformance-*

  image:
    needs: program
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, architecture: amd64}
          - {runner: ubuntu-24.04-arm, architecture: arm64}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    env:
      TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v7
      - run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-${{ matrix.architecture }}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker build --tag "$image" .
          docker push "$image"

  publish:
    needs: image
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --notes "Image: $image"
