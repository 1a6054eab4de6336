FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --profile dist --locked

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/dist/waybill /usr/local/bin/
COPY deploy/argocd/plugin.yaml /home/argocd/cmp-server/config/
# The user that Argo CD's sidecars must run as.
USER 999
ENTRYPOINT ["waybill"]
