image:
  repository: agent99
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# More than one needs postgres: true.
replicas: 1

# False keeps SQLite on a volume. True takes AGENT99_DATABASE_URL, AGENT99_WEBHOOK_TOKEN and
# AGENT99_API_TOKEN from existingSecret.
postgres: false

# A Secret whose keys become environment variables, such as SLACK_BOT_TOKEN or SIGNOZ_API_KEY.
existingSecret: ""

# The content of agent99.yaml. Keep credentials out of it, since it becomes a ConfigMap.
# The chart grants the rights that the Kubernetes targets in it need, and no others:
#
#   config:
#     targets:
#       - service: cart
#         kubernetes: {namespace: shop, deployment: cart}
#         scale: {max_replicas: 6}
#
# Behind an ingress, set public_url, and name the ingress pods' network. Otherwise all clients
# share one count of failed sign-ins:
#
#   config:
#     public_url: https://agent99.example.com
#     auth: {trusted_proxies: [10.42.0.0/16]}
config: {}

rbac:
  create: true

serviceAccount:
  annotations: {}

persistence:
  size: 2Gi
  # Empty means the cluster's default class.
  storageClass: ""

service:
  type: ClusterIP
  port: 9100

resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}

extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
