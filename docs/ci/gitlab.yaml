# Include in .gitlab-ci.yml. It expects the variable KUEUE_CONFORMANCE_GIT to hold the URL of a kueue-conformance
# repository, and a job called `build` whose artifacts are what conformance.yaml, your target file, names.
# KUEUE_CONFORMANCE_RELEASE, a tag such as v0.1.0, downloads that release from a repository on GitHub. Without it the
# program is built, from KUEUE_CONFORMANCE_REVISION or else the default branch.
conformance-suite:
  stage: build
  image: rust:1.95-bookworm
  script:
    - |
      if [ -n "$KUEUE_CONFORMANCE_RELEASE" ]; then
        file=kueue-conformance-$(uname -s)-$(uname -m)
        url=${KUEUE_CONFORMANCE_GIT%.git}/releases/download/$KUEUE_CONFORMANCE_RELEASE/$file
        curl --fail --location --remote-name-all "$url" "$url.sha256"
        sha256sum --check "$file.sha256"
        install -D "$file" suite/bin/kueue-conformance
      else
        cargo install --locked --root suite --git "$KUEUE_CONFORMANCE_GIT" ${KUEUE_CONFORMANCE_REVISION:+--rev "$KUEUE_CONFORMANCE_REVISION"} kueue-conformance
      fi
  artifacts:
    paths: [suite/bin/kueue-conformance]

conformance-run:
  stage: test
  image: buildpack-deps:bookworm-curl
  needs: [build, conformance-suite]
  parallel:
    matrix:
      - KUBERNETES: ["1.32", "1.33", "1.34"]
        SHARD: ["1", "2"]
  variables:
    KUEUE_CONFORMANCE_CACHE_DIR: .kubernetes
  cache:
    key: kubernetes-$KUBERNETES-$SHARD
    paths: [.kubernetes]
  script:
    - suite/bin/kueue-conformance run --target conformance.yaml --kubernetes "$KUBERNETES" --shard "$SHARD/2" --out "parts/$KUBERNETES-$SHARD"
  artifacts:
    when: always
    paths: [parts]

conformance-verdict:
  stage: .post
  image: buildpack-deps:bookworm-curl
  when: always
  dependencies: [conformance-suite, conformance-run]
  script:
    - suite/bin/kueue-conformance report parts/* --kubernetes 1.32,1.33,1.34 --out reports
  artifacts:
    when: always
    paths: [reports]
    reports:
      junit: reports/junit.xml
