# Build from the top of the repository: docker build -f deploy/Dockerfile -t agent99 .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X github.com/agent99/agent99/internal/app.version=$VERSION" -o /out/bin/agent99 ./cmd/agent99 \
 && mkdir /out/data && mkdir -m 1777 /out/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /out/ /
USER 65532:65532
ENV PATH=/bin AGENT99_LISTEN=0.0.0.0:9100 AGENT99_DATA_DIR=/data
VOLUME /data
EXPOSE 9100
ENTRYPOINT ["agent99"]
CMD ["serve"]
