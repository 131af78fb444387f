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
