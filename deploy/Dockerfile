# One image for server, agent and CI. From the repository's root:
#   docker build -f deploy/Dockerfile --build-arg VERSION=v1.0.0 -t registry.example.com/remit:v1.0.0 .
FROM --platform=$BUILDPLATFORM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=devel
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.releaseVersion=$VERSION" -o /remit ./cmd/remit

FROM alpine:3.22
# Remit runs git to follow repositories, and helm to render charts.
RUN apk add --no-cache ca-certificates git helm openssh-client \
    && adduser -D -u 65532 remit
COPY --from=build /remit /usr/local/bin/remit
USER 65532:65532
ENTRYPOINT ["remit"]
