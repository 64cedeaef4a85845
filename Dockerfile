# The reference controller, as `kueue-conformance manifests` deploys it:
#   docker build --tag kueue-conformance:0.1.0 .
ARG BUILDER=rust:1.95-bookworm

FROM ${BUILDER} AS build
WORKDIR /source
COPY . .
RUN cargo build --profile dist --locked --package kueue-conformance-controller
# The program needs nothing but the C library.
RUN install -D target/dist/kueue-conformance-controller /image/usr/local/bin/kueue-conformance \
    && ldd /image/usr/local/bin/kueue-conformance | grep -o '/[^ ]*' | xargs cp --parents --dereference --target-directory /image

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENTRYPOINT ["kueue-conformance", "controller"]
