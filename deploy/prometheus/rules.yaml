# Alert rules to start from. They read OpenTelemetry HTTP, RPC and span metrics under their current
# and older names, and keep the labels that tell Agent 99 the service and its environment.
# Three minutes hold enough samples at any scrape interval up to 60 s.
groups:
  - name: agent99-services
    rules:
      # The label "via" keeps conventions apart, so a service that reports several is not counted twice.
      # Probes and scrapes are left out, as they are from what Agent 99 reads.
      - record: agent99:responses:rate3m
        expr: |
          sum by (
            via, job, exported_job, service_name, deployment_environment_name, deployment_environment, environment, env, k8s_cluster_name, cluster, k8s_namespace_name, namespace,
            http_response_status_code, http_status_code, rpc_response_status_code, rpc_grpc_status_code, status_code, error_type
          ) (
               label_replace(rate(http_server_request_duration_seconds_count{http_route!~"/(health|healthz|healthcheck|ready|readyz|live|livez|ping|metrics|actuator/(health.*|prometheus))"}[3m]), "via", "http", "", "")
            or label_replace(rate(http_server_duration_milliseconds_count{http_route!~"/(health|healthz|healthcheck|ready|readyz|live|livez|ping|metrics|actuator/(health.*|prometheus))"}[3m]), "via", "old http", "", "")
            or label_replace(rate(rpc_server_call_duration_seconds_count{rpc_method!~"grpc.health.v1.Health/.*"}[3m]), "via", "rpc", "", "")
            or label_replace(rate(rpc_server_duration_milliseconds_count{rpc_service!="grpc.health.v1.Health"}[3m]), "via", "old rpc", "", "")
            or label_replace(rate(traces_span_metrics_calls_total{span_kind="SPAN_KIND_SERVER", span_name!~"(GET |HEAD )?/(health|healthz|healthcheck|ready|readyz|live|livez|ping|metrics|actuator/(health.*|prometheus))|/?grpc[.]health[.]v1[.]Health/.*"}[3m]), "via", "spans", "", "")
          )
        labels:
          side: server

      # The calls that a service makes, by what it calls.
      - record: agent99:responses:rate3m
        expr: |
          sum by (
            via, job, exported_job, service_name, deployment_environment_name, deployment_environment, environment, env, k8s_cluster_name, cluster, k8s_namespace_name, namespace,
            http_response_status_code, http_status_code, rpc_response_status_code, rpc_grpc_status_code, status_code, error_type,
            peer_service, service_peer_name, server_address, net_peer_name, rpc_service, db_system_name, db_system
          ) (
               label_replace(rate(http_client_request_duration_seconds_count[3m]), "via", "http", "", "")
            or label_replace(rate(http_client_duration_milliseconds_count[3m]), "via", "old http", "", "")
            or label_replace(rate(rpc_client_call_duration_seconds_count[3m]), "via", "rpc", "", "")
            or label_replace(rate(rpc_client_duration_milliseconds_count[3m]), "via", "old rpc", "", "")
            or label_replace(rate(db_client_operation_duration_seconds_count[3m]), "via", "db", "", "")
            or label_replace(rate(traces_span_metrics_calls_total{span_kind="SPAN_KIND_CLIENT"}[3m]), "via", "spans", "", "")
          )
        labels:
          side: client

      - record: agent99:requests:rate3m
        expr: sum without (http_response_status_code, http_status_code, rpc_response_status_code, rpc_grpc_status_code, status_code, error_type) (agent99:responses:rate3m)

      # A failure is the fault of whoever was asked: a 404 is not one, and no answer is.
      - record: agent99:errors:rate3m
        expr: |
          sum without (http_response_status_code, http_status_code, rpc_response_status_code, rpc_grpc_status_code, status_code, error_type) (
               agent99:responses:rate3m{http_response_status_code=~"5.."}
            or agent99:responses:rate3m{via="old http", http_status_code=~"5.."}
            or agent99:responses:rate3m{via="old http", http_status_code="", side="client"}
            or agent99:responses:rate3m{rpc_response_status_code=~"UNKNOWN|DEADLINE_EXCEEDED|UNIMPLEMENTED|INTERNAL|UNAVAILABLE|DATA_LOSS"}
            or agent99:responses:rate3m{rpc_grpc_status_code=~"2|4|12|13|14|15"}
            or agent99:responses:rate3m{status_code="STATUS_CODE_ERROR"}
            or agent99:responses:rate3m{error_type!="", http_response_status_code!~"4..", rpc_response_status_code="", rpc_grpc_status_code=""}
          )
          or 0 * agent99:requests:rate3m

      # The floors, 0.1 requests a second and three failures, keep a stray one from paging anyone.
      - record: agent99:errors:ratio_rate3m
        expr: (agent99:errors:rate3m > 2.5 / 180) / (agent99:requests:rate3m > 0.1)

      - record: agent99:latency_seconds:p99_rate3m
        expr: |
          histogram_quantile(0.99, sum by (le, via, job, exported_job, service_name, deployment_environment_name, deployment_environment, environment, env, k8s_cluster_name, cluster, k8s_namespace_name, namespace) (
               label_replace(rate(http_server_request_duration_seconds_bucket{http_route!~"/(health|healthz|healthcheck|ready|readyz|live|livez|ping|metrics|actuator/(health.*|prometheus))"}[3m]), "via", "http", "", "")
            or label_replace(rate(rpc_server_call_duration_seconds_bucket{rpc_method!~"grpc.health.v1.Health/.*"}[3m]), "via", "rpc", "", "")
          ))
          or histogram_quantile(0.99, sum by (le, via, job, exported_job, service_name, deployment_environment_name, deployment_environment, environment, env, k8s_cluster_name, cluster, k8s_namespace_name, namespace) (
               label_replace(rate(http_server_duration_milliseconds_bucket{http_route!~"/(health|healthz|healthcheck|ready|readyz|live|livez|ping|metrics|actuator/(health.*|prometheus))"}[3m]), "via", "old http", "", "")
            or label_replace(rate(rpc_server_duration_milliseconds_bucket{rpc_service!="grpc.health.v1.Health"}[3m]), "via", "old rpc", "", "")
            or label_replace(rate(traces_span_metrics_duration_milliseconds_bucket{span_kind="SPAN_KIND_SERVER", span_name!~"(GET |HEAD )?/(health|healthz|healthcheck|ready|readyz|live|livez|ping|metrics|actuator/(health.*|prometheus))|/?grpc[.]health[.]v1[.]Health/.*"}[3m]), "via", "spans", "", "")
          )) / 1000

      - alert: error-rate-spike
        expr: max without (via, side) (agent99:errors:ratio_rate3m{side="server"}) > 0.05
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail"

      # A dead dependency reports nothing, and a caller that swallows the errors looks healthy. The
      # alert is the caller's. One that fails its own requests too has error-rate-spike instead.
      - alert: dependency-failing
        expr: |
          max without (via, side) (agent99:errors:ratio_rate3m{side="client"}) > 0.5
          unless ignoring (via, side, peer_service, service_peer_name, server_address, net_peer_name, rpc_service, db_system_name, db_system)
          agent99:errors:ratio_rate3m{side="server"} > 0.05
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of calls to
            {{ or $labels.service_peer_name $labels.peer_service $labels.server_address $labels.net_peer_name $labels.rpc_service $labels.db_system_name $labels.db_system "dependencies" }} fail

      - alert: p99-latency
        expr: max without (via) (agent99:latency_seconds:p99_rate3m and ignoring (side) agent99:requests:rate3m{side="server"} > 0.1) > 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "p99 latency is {{ $value | humanizeDuration }}"

      # Errors far above the service's own last hour, even if they are a small share of its requests.
      - alert: anomaly-error-burst
        expr: |
          max without (via, side) (
            (agent99:errors:rate3m{side="server"} > 0.1)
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
