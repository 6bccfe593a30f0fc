# docker buildx build --platform linux/amd64,linux/arm64 --build-arg VERSION=v1.2.3 -t IMAGE .
ARG BUILDER=docker.io/library/golang:1.26

# Go cross-compiles, so this stage never runs under emulation.
FROM --platform=$BUILDPLATFORM $BUILDER AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS
ARG TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X github.com/svcbridge/svcbridge/cli.version=$VERSION" -o /out/svcbridge .

FROM scratch
ARG VERSION=dev
LABEL org.opencontainers.image.source=https://github.com/svcbridge/svcbridge \
    org.opencontainers.image.licenses=Apache-2.0 \
    org.opencontainers.image.version=$VERSION
# For remotes and Consul servers whose certificates come from a public authority.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/svcbridge /usr/local/bin/svcbridge
ENV PATH=/usr/local/bin
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/svcbridge"]
CMD ["run"]
