# Alert rules to start from. They read OpenTelemetry HTTP, RPC and span metrics under their current
# and older names, and keep the labels that tell Agent 99 the service and its environment.
# Three minutes hold enough samples at any scrape interval up to 60 s.
groups:
  - name: agent99-services
    rules:
      # The label "via" keeps conventions apart, so a service that reports several is not counted twice.
      - record: agent99:requests:rate3m
        expr: |
          sum by (via, job, exported_job, service_name, deployment_environment_name, deployment_environment, environment, env, k8s_cluster_name, cluster, k8s_namespace_name, namespace) (
               label_replace(rate(http_server_request_duration_seconds_count[3m]), "via", "http", "", "")
            or label_replace(rate(http_server_duration_milliseconds_count[3m]), "via", "old http", "", "")
            or label_replace(rate(rpc_server_call_duration_seconds_count[3m]), "via", "rpc", "", "")
            or label_replace(rate(rpc_server_duration_milliseconds_count[3m]), "via", "old rpc", "", "")
            or label_replace(rate(traces_span_metrics_calls_total{span_kind="SPAN_KIND_SERVER"}[3m]), "via", "spans", "", "")
          )

      - record: agent99:errors:rate3m
        expr: |
          sum by (via, job, exported_job, service_name, deployment_environment_name, deployment_environment, environment, env, k8s_cluster_name, cluster, k8s_namespace_name, namespace) (
               label_replace(rate(http_server_request_duration_seconds_count{http_response_status_code=~"5.."}[3m]), "via", "http", "", "")
            or label_replace(rate(http_server_duration_milliseconds_count{http_status_code=~"5.."}[3m]), "via", "old http", "", "")
            or label_replace(rate(rpc_server_call_duration_seconds_count{rpc_response_status_code=~"UNKNOWN|DEADLINE_EXCEEDED|UNIMPLEMENTED|INTERNAL|UNAVAILABLE|DATA_LOSS"}[3m]), "via", "rpc", "", "")
            or label_replace(rate(rpc_server_duration_milliseconds_count{rpc_grpc_status_code=~"2|4|12|13|14|15"}[3m]), "via", "old rpc", "", "")
            or label_replace(rate(traces_span_metrics_calls_total{span_kind="SPAN_KIND_SERVER", status_code="STATUS_CODE_ERROR"}[3m]), "via", "spans", "", "")
          )
          or 0 * agent99:requests:rate3m

      - record: agent99:latency_seconds:p99_rate3m
        expr: |
          histogram_quantile(0.99, sum by (le, via, job, exported_job, service_name, deployment_environment_name, deployment_environment, environment, env, k8s_cluster_name, cluster, k8s_namespace_name, namespace) (
               label_replace(rate(http_server_request_duration_seconds_bucket[3m]), "via", "http", "", "")
            or label_replace(rate(rpc_server_call_duration_seconds_bucket[3m]), "via", "rpc", "", "")
          ))
          or histogram_quantile(0.99, sum by (le, via, job, exported_job, service_name, deployment_environment_name, deployment_environment, environment, env, k8s_cluster_name, cluster, k8s_namespace_name, namespace) (
               label_replace(rate(http_server_duration_milliseconds_bucket[3m]), "via", "old http", "", "")
            or label_replace(rate(rpc_server_duration_milliseconds_bucket[3m]), "via", "old rpc", "", "")
            or label_replace(rate(traces_span_metrics_duration_milliseconds_bucket{span_kind="SPAN_KIND_SERVER"}[3m]), "via", "spans", "", "")
          )) / 1000

      # The floor of 0.1 requests a second keeps a few requests to an idle service from paging anyone.
      - alert: error-rate-spike
        expr: max without (via) (agent99:errors:rate3m / (agent99:requests:rate3m > 0.1)) > 0.05
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail"

      - alert: p99-latency
        expr: max without (via) (agent99:latency_seconds:p99_rate3m and agent99:requests:rate3m > 0.1) > 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "p99 latency is {{ $value | humanizeDuration }}"

      # Errors far above the service's own last hour, even if they are a small share of its requests.
      - alert: anomaly-error-burst
        expr: |
          max without (via) (
            (agent99:errors:rate3m > 0.1)
            > 2 * avg_over_time(agent99:errors:rate3m[1h] offset 10m) + 4 * stddev_over_time(agent99:errors:rate3m[1h] offset 10m)
          )
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanize }} errors a second, far above the last hour"

  - name: agent99-self
    rules:
      # Route this one to a person as well: an Agent 99 whose outbox is stuck cannot tell anyone.
      - alert: agent99-outbox-depth
        expr: max without (instance, pod) (agent99_outbox_depth) > 5
        for: 5m
        labels:
          service: agent99
          severity: warning
        annotations:
          summary: "{{ $value }} notifications and remediations wait in Agent 99's outbox"
