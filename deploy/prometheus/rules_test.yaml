# Run with: promtool test rules rules_test.yaml
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: errors page once for a service that reports two conventions, and only in its environment
    interval: 1m
    input_series:
      - {series: 'http_server_request_duration_seconds_count{job="pay", env="prod", http_response_status_code="200"}', values: 0+540x10}
      - {series: 'http_server_request_duration_seconds_count{job="pay", env="prod", http_response_status_code="503"}', values: 0+60x10}
      - {series: 'http_server_duration_milliseconds_count{job="pay", env="prod", http_status_code="200"}', values: 0+540x10}
      - {series: 'http_server_duration_milliseconds_count{job="pay", env="prod", http_status_code="503"}', values: 0+60x10}
      - {series: 'http_server_request_duration_seconds_count{job="pay", env="staging", http_response_status_code="404"}', values: 0+600x10}
      - {series: 'rpc_server_duration_milliseconds_count{job="cart", rpc_grpc_status_code="14"}', values: 0+60x10}
      - {series: 'rpc_server_duration_milliseconds_count{job="idle", rpc_grpc_status_code="14"}', values: 0+1x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: error-rate-spike
        exp_alerts:
          - exp_labels: {job: pay, env: prod, severity: critical}
            exp_annotations: {summary: 10% of requests fail}
          - exp_labels: {job: cart, severity: critical}
            exp_annotations: {summary: 100% of requests fail}

  - name: probes neither page nor hide failures, and one failure pages nobody
    interval: 1m
    input_series:
      - {series: 'http_server_request_duration_seconds_count{job="probed", http_route="/healthz", http_response_status_code="200"}', values: 0+600x10}
      - {series: 'http_server_request_duration_seconds_count{job="probed", http_route="/pay", error_type="panic"}', values: 0+12x10}
      - {series: 'http_server_request_duration_seconds_count{job="unready", http_route="/ready", http_response_status_code="503"}', values: 0+60x10}
      - {series: 'http_server_request_duration_seconds_count{job="quiet", http_response_status_code="200"}', values: 0+6x10}
      - {series: 'http_server_request_duration_seconds_count{job="quiet", http_response_status_code="500"}', values: 0 0 0 0 0 1+0x5}
    alert_rule_test:
      - eval_time: 6m
        alertname: error-rate-spike
        exp_alerts:
          - exp_labels: {job: probed, severity: critical}
            exp_annotations: {summary: 100% of requests fail}

  - name: a dead dependency pages for the callers that hide it
    interval: 1m
    input_series:
      - {series: 'http_server_request_duration_seconds_count{job="web", env="prod", http_response_status_code="200"}', values: 0+600x10}
      - {series: 'http_client_request_duration_seconds_count{job="web", env="prod", server_address="ads", error_type="timeout"}', values: 0+60x10}
      - {series: 'http_client_request_duration_seconds_count{job="web", env="prod", server_address="cart", http_response_status_code="200"}', values: 0+600x10}
      - {series: 'http_client_request_duration_seconds_count{job="web", env="prod", server_address="cache", http_response_status_code="404", error_type="404"}', values: 0+600x10}
      - {series: 'http_client_duration_milliseconds_count{job="old", net_peer_name="mail"}', values: 0+60x10}
      - {series: 'db_client_operation_duration_seconds_count{job="worker", db_system_name="redis", error_type="refused"}', values: 0+60x10}
      - {series: 'http_server_request_duration_seconds_count{job="honest", http_response_status_code="502"}', values: 0+60x10}
      - {series: 'http_client_request_duration_seconds_count{job="honest", server_address="ads", error_type="timeout"}', values: 0+60x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: dependency-failing
        exp_alerts:
          - exp_labels: {job: web, env: prod, server_address: ads, severity: warning}
            exp_annotations: {summary: 100% of calls to ads fail}
          - exp_labels: {job: old, net_peer_name: mail, severity: warning}
            exp_annotations: {summary: 100% of calls to mail fail}
          - exp_labels: {job: worker, db_system_name: redis, severity: warning}
            exp_annotations: {summary: 100% of calls to redis fail}
      - eval_time: 6m
        alertname: error-rate-spike
        exp_alerts:
          - exp_labels: {job: honest, severity: critical}
            exp_annotations: {summary: 100% of requests fail}

  - name: latency is judged in seconds whatever its unit
    interval: 1m
    input_series:
      - {series: 'traces_span_metrics_calls_total{service_name="slow", span_kind="SPAN_KIND_SERVER"}', values: 0+60x10}
      - {series: 'traces_span_metrics_duration_milliseconds_bucket{service_name="slow", span_kind="SPAN_KIND_SERVER", le="2000"}', values: 0+60x10}
      - {series: 'traces_span_metrics_duration_milliseconds_bucket{service_name="slow", span_kind="SPAN_KIND_SERVER", le="+Inf"}', values: 0+60x10}
      - {series: 'http_server_duration_milliseconds_count{job="quick"}', values: 0+60x10}
      - {series: 'http_server_duration_milliseconds_bucket{job="quick", le="500"}', values: 0+60x10}
      - {series: 'http_server_duration_milliseconds_bucket{job="quick", le="+Inf"}', values: 0+60x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: p99-latency
        exp_alerts:
          - exp_labels: {service_name: slow, severity: warning}
            exp_annotations: {summary: p99 latency is 1.98s}

  - name: a burst is an anomaly, and a steady rate of errors is not
    interval: 1m
    input_series:
      - {series: 'http_server_request_duration_seconds_count{job="burst", http_response_status_code="200"}', values: 0+60000x40}
      - {series: 'http_server_request_duration_seconds_count{job="burst", http_response_status_code="500"}', values: _x30 0+120x10}
      - {series: 'http_server_request_duration_seconds_count{job="steady", http_response_status_code="500"}', values: 0+120x40}
    alert_rule_test:
      - {eval_time: 29m, alertname: anomaly-error-burst, exp_alerts: []}
      - eval_time: 36m
        alertname: anomaly-error-burst
        exp_alerts:
          - exp_labels: {job: burst, severity: warning}
            exp_annotations: {summary: "2 errors a second, far above the last hour"}

  - name: the outbox pages once for all replicas, after five minutes above five
    interval: 1m
    input_series:
      - {series: 'agent99_outbox_depth{job="oncall", instance="a"}', values: 5 5 6+0x10}
      - {series: 'agent99_outbox_depth{job="oncall", instance="b"}', values: 5 5 6+0x10}
    alert_rule_test:
      - {eval_time: 6m, alertname: agent99-outbox-depth, exp_alerts: []}
      - eval_time: 7m
        alertname: agent99-outbox-depth
        exp_alerts:
          - exp_labels: {job: oncall, service: agent99, severity: warning}
            exp_annotations: {summary: "6 notifications and remediations wait in Agent 99's outbox"}
