# This image has not been built or run: the project's machines have no container engine.
# It installs the Debian package, which is tested. See docs/operations/install.md.

FROM debian:bookworm-slim AS build
WORKDIR /source
COPY scripts/install scripts/
RUN scripts/install build
COPY . .
RUN scripts/package

FROM debian:bookworm-slim
# The user comes first, so that its id is the same in every build and volumes stay readable.
RUN --mount=type=bind,from=build,source=/source/build,target=/build \
    groupadd --gid 10001 topicbridge \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/topicbridge --shell /usr/sbin/nologin topicbridge \
    && apt-get update \
    && apt-get install -y --no-install-recommends /build/topicbridge_*.deb \
    && rm -r /var/lib/apt/lists/*

USER 10001:10001
# Every command finds topicbridge.yaml here without -c.
WORKDIR /etc/topicbridge
VOLUME /var/lib/topicbridge
HEALTHCHECK CMD ["topicbridge", "status"]
ENTRYPOINT ["topicbridge"]
CMD ["run"]
