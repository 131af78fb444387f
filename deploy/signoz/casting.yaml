# SigNoz and its MCP server on one Docker host: foundryctl cast -f casting.yaml
# Keep the three versions together. This MCP server needs SigNoz v0.135.0 or later.
apiVersion: v1alpha1
kind: Installation
metadata:
  name: signoz
spec:
  deployment:
    mode: docker
    flavor: compose
  signoz:
    spec:
      image: signoz/signoz:v0.138.0
      version: v0.138.0
  ingester:
    spec:
      image: signoz/signoz-otel-collector:v0.144.6
      version: v0.144.6
  # It is given no key of its own, or callers with none would get that key's rights.
  mcp:
    spec:
      enabled: true
      image: signoz/signoz-mcp-server:v0.13.0
      version: v0.13.0
  patches:
    - target: deployment/compose.yaml
      operations:
        # Foundry publishes on every interface, and whoever opens a new SigNoz first becomes its admin.
        - {op: replace, path: /services/signoz-signoz-0/ports, value: ["127.0.0.1:8080:8080"]}
        - {op: replace, path: /services/signoz-mcp/ports, value: ["127.0.0.1:8000:8000"]}
        - {op: replace, path: /services/ingester/ports, value: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]}
        # On Linux, webhooks reach an Agent 99 on the host only with this name.
        - {op: add, path: /services/signoz-signoz-0/extra_hosts, value: ["host.docker.internal:host-gateway"]}
