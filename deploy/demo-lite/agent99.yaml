# Agent 99 on the Docker host, watching the containers of compose.yaml.
# The keys come from SIGNOZ_API_KEY and SIGNOZ_ADMIN_API_KEY.

# SigNoz calls from a container, which cannot reach the host's loopback. Every route needs a token.
listen: 0.0.0.0:9100

signoz:
  mcp_url: http://127.0.0.1:8000/mcp
  public_url: http://localhost:8080

# A container that is down raises no alert of its own, so any incident here may touch any of them.
targets:
  - {service: frontend, docker: {container: frontend}, for: ["*"], environment: {name: demo}, test_target: true}
  - {service: payment, docker: {container: payment}, for: ["*"], environment: {name: demo}, test_target: true}
  - {service: ad, docker: {container: ad}, for: ["*"], environment: {name: demo}, test_target: true}
  - {service: email, docker: {container: email}, for: ["*"], environment: {name: demo}, test_target: true}
  - {service: checkout, docker: {container: checkout}, for: ["*"], environment: {name: demo}, test_target: true}
  - {service: cart, docker: {container: cart}, for: ["*"], environment: {name: demo}, test_target: true}
  - {service: product-catalog, docker: {container: product-catalog}, for: ["*"], environment: {name: demo}, test_target: true}
  - {service: currency, docker: {container: currency}, for: ["*"], environment: {name: demo}, test_target: true}
  - {service: shipping, docker: {container: shipping}, for: ["*"], environment: {name: demo}, test_target: true}
  - {service: accounting, docker: {container: accounting}, for: ["*"], environment: {name: demo}, test_target: true}
  - {service: fraud-detection, docker: {container: fraud-detection}, for: ["*"], environment: {name: demo}, test_target: true}
  - {service: recommendation, docker: {container: recommendation}, for: ["*"], environment: {name: demo}, test_target: true}
  - {service: quote-python, docker: {container: quote-python}, for: ["*"], environment: {name: demo}, test_target: true}
  - {service: redis, docker: {container: redis}, for: ["*"], environment: {name: demo}, test_target: true}
