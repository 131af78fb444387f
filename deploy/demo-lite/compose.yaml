# SigNoz's opentelemetry-demo-lite with one container for each service, so that each can be broken
# and fixed alone. Start deploy/signoz first; docs/signoz.md has the steps.
name: demo-lite

x-environment: &environment
  OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4317
  OTEL_EXPORTER_OTLP_ENDPOINT_HTTP: http://collector:4318
  OTEL_EXPORTER_OTLP_INSECURE: "true"
  OTEL_METRIC_EXPORT_INTERVAL: "15000"
  REDIS_ADDR: redis:6379
  QUOTE_URL: http://quote-python:8094
  FRONTEND_URL: http://frontend:8080
  PAYMENT_URL: http://payment:8081
  AD_URL: http://ad:8087
  EMAIL_URL: http://email:8088
  CHECKOUT_URL: http://checkout:8083
  CART_URL: http://cart:8084
  PRODUCT_CATALOG_URL: http://product-catalog:8085
  CURRENCY_URL: http://currency:8089
  SHIPPING_URL: http://shipping:8082
  ACCOUNTING_URL: http://accounting:8091
  FRAUD_DETECTION_URL: http://fraud-detection:8092
  RECOMMENDATION_URL: http://recommendation:8086

x-service: &service
  # The image that commit 2db8207b603bdb570155aa33a6564aa8ff1d93a5 pins. Its tags are immutable.
  image: signoz/opentelemetry-demo-lite:0.0.6
  init: true
  # The image's own check asks for the frontend, in every container.
  healthcheck: {disable: true}
  depends_on: [collector, redis]

x-node: &node
  <<: *service
  working_dir: /app/javascript
  environment: *environment

# The Go program always starts all seven of its services. Each container is called on one port
# only, and the collector drops what the six idle ones report, by container.name.
x-go: &go
  <<: *service
  command: [/app/bin/go-services]

x-python: &python
  <<: *service
  working_dir: /app/python
  entrypoint: [opentelemetry-instrument, uvicorn, --host=0.0.0.0, --log-level=warning]

x-python-environment: &python-environment
  <<: *environment
  OTEL_LOGS_EXPORTER: otlp
  OTEL_PYTHON_LOGGING_AUTO_INSTRUMENTATION_ENABLED: "true"

services:
  browser-frontend:
    <<: *node
    container_name: browser-frontend
    command: [node, browser-simulator.js]
    environment: {<<: *environment, OTEL_SERVICE_NAME: browser-frontend, RPS: "${RPS:-5}"}
  frontend:
    <<: *node
    container_name: frontend
    command: [node, frontend.js]
  payment:
    <<: *node
    container_name: payment
    command: [node, payment.js]
  ad:
    <<: *node
    container_name: ad
    command: [node, ad.js]
  email:
    <<: *node
    container_name: email
    command: [node, email.js]

  checkout:
    <<: *go
    container_name: checkout
    environment: {<<: *environment, OTEL_RESOURCE_ATTRIBUTES: container.name=checkout}
  cart:
    <<: *go
    container_name: cart
    environment: {<<: *environment, OTEL_RESOURCE_ATTRIBUTES: container.name=cart}
  product-catalog:
    <<: *go
    container_name: product-catalog
    environment: {<<: *environment, OTEL_RESOURCE_ATTRIBUTES: container.name=product-catalog}
  currency:
    <<: *go
    container_name: currency
    environment: {<<: *environment, OTEL_RESOURCE_ATTRIBUTES: container.name=currency}
  shipping:
    <<: *go
    container_name: shipping
    environment: {<<: *environment, OTEL_RESOURCE_ATTRIBUTES: container.name=shipping}
  accounting:
    <<: *go
    container_name: accounting
    environment: {<<: *environment, OTEL_RESOURCE_ATTRIBUTES: container.name=accounting}
  fraud-detection:
    <<: *go
    container_name: fraud-detection
    environment: {<<: *environment, OTEL_RESOURCE_ATTRIBUTES: container.name=fraud-detection}

  recommendation:
    <<: *python
    container_name: recommendation
    command: [--port=8086, "recommendation:app"]
    environment: {<<: *python-environment, OTEL_SERVICE_NAME: recommendation}
  quote-python:
    <<: *python
    container_name: quote-python
    command: [--port=8094, "quote:app"]
    environment: {<<: *python-environment, OTEL_SERVICE_NAME: quote-python}

  redis:
    image: redis:7.4-alpine
    container_name: redis

  collector:
    image: otel/opentelemetry-collector-contrib:0.135.0
    # It reads each container's CPU and memory from the Docker socket, which takes root.
    user: root
    volumes:
      - ./collector.yaml:/etc/otelcol-contrib/config.yaml:ro
      - /var/run/docker.sock:/var/run/docker.sock:ro
    networks: [default, signoz]

networks:
  signoz:
    name: signoz-network
    external: true
