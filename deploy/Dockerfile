# From the root of the checkout: docker build -f deploy/Dockerfile -t argot .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 7420 --user-group --home-dir /var/lib/argot --shell /usr/sbin/nologin argot \
    && install -d -o argot -g argot -m 0700 /var/lib/argot
COPY --from=build /source/target/release/argot /usr/local/bin/argot
# It names /etc/argot/cert.pem and /etc/argot/key.pem, which must be mounted.
COPY deploy/argot.toml /etc/argot/argot.toml

# A number, so that an orchestrator can tell that it is not root.
USER 7420:7420
VOLUME /var/lib/argot
EXPOSE 7420
ENTRYPOINT ["argot"]
CMD ["serve", "--config", "/etc/argot/argot.toml"]
