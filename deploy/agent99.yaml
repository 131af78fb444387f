# Agent 99 starts with none of these set. Check a change with `agent99 doctor`.
# Every key is in docs/configuration.md.

# Where people reach the console.
# public_url: https://agent99.example.com

# One source of telemetry.
# prometheus:
#   url: http://localhost:9090
# signoz:
#   mcp_url: http://localhost:8000/mcp
#   public_url: http://localhost:8080

# What may be fixed, once a person approves.
# targets:
#   - service: payment
#     for: [checkout]
#     docker: {container: payment}

# slack:
#   channel: incidents
#   approvers: [U0123456789]
