# Copies every alert to Agent 99 and leaves your paging as it is. Add the first route, ahead of your
# own, and the receiver to your alertmanager.yml.
route:
  receiver: on-call
  routes:
    - receiver: agent99
      continue: true
      # Agent 99 does the grouping, so it should hear of each alert, and of each resolve, promptly.
      group_by: [alertname]
      group_wait: 5s
      group_interval: 15s
    # Once any route matches, the top receiver is no longer used. This one keeps it for everything.
    - receiver: on-call

receivers:
  - name: on-call
  - name: agent99
    webhook_configs:
      # Agent 99 listens on loopback until you set `listen`, such as to 0.0.0.0:9100.
      - url: http://agent99:9100/alerts/alertmanager
        send_resolved: true
        http_config:
          authorization:
            # A copy of webhook-token, from Agent 99's data folder, that Alertmanager's user can read.
            credentials_file: /etc/alertmanager/agent99-webhook-token
