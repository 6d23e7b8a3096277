FROM --platform=$BUILDPLATFORM golang:1.27-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOARCH=$TARGETARCH go build -o /out/ringfence ./cmd/ringfence

# The image has no Postgres: give it RINGFENCE_DATABASE_URL.
FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin ringfence \
    && install -d -m 700 -o ringfence -g ringfence /var/cache/ringfence
COPY --from=build /out/ringfence /usr/local/bin/ringfence
USER 10001:10001
# The embedding model and the compiled PDF reader are kept in /var/cache/ringfence.
ENV XDG_CACHE_HOME=/var/cache RINGFENCE_LISTEN=0.0.0.0:8420
EXPOSE 8420
# The first start downloads the model. The certificate is not checked, since it is not for this address.
HEALTHCHECK --interval=15s --timeout=5s --start-period=10m \
    CMD curl -fsSk --noproxy '*' "http${RINGFENCE_TLS_CERT:+s}://127.0.0.1:${RINGFENCE_LISTEN##*:}/readyz" || exit 1
ENTRYPOINT ["ringfence"]
CMD ["serve"]
