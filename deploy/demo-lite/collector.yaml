receivers:
  otlp:
    protocols:
      grpc: {endpoint: "0.0.0.0:4317"}
      http: {endpoint: "0.0.0.0:4318"}
  docker_stats:
    api_version: "1.44"
    collection_interval: 15s
    container_labels_to_metric_labels: {com.docker.compose.project: compose.project}

processors:
  batch: {timeout: 1s}
  # Only the Go services state an environment themselves.
  resource:
    attributes:
      - {key: deployment.environment, value: demo, action: upsert}
  filter/idle:
    metrics:
      metric:
        - resource.attributes["container.name"] != nil and resource.attributes["container.name"] != resource.attributes["service.name"]
    logs:
      log_record:
        - resource.attributes["container.name"] != nil and resource.attributes["container.name"] != resource.attributes["service.name"]
  filter/others:
    metrics:
      metric:
        - resource.attributes["compose.project"] != "demo-lite"

exporters:
  otlp:
    endpoint: signoz-ingester:4317
    tls: {insecure: true}

service:
  pipelines:
    traces: {receivers: [otlp], processors: [resource, batch], exporters: [otlp]}
    logs: {receivers: [otlp], processors: [filter/idle, resource, batch], exporters: [otlp]}
    metrics: {receivers: [otlp], processors: [filter/idle, resource, batch], exporters: [otlp]}
    metrics/containers: {receivers: [docker_stats], processors: [filter/others, resource, batch], exporters: [otlp]}
