# Agent 99 on PostgreSQL. Put the three secrets in a .env file beside this one, then: docker compose up -d
name: agent99

services:
  agent99:
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    image: agent99
    restart: unless-stopped
    stop_grace_period: 30s
    read_only: true
    cap_drop: [ALL]
    ports: ["127.0.0.1:9100:9100"]
    environment:
      AGENT99_CONFIG: /etc/agent99.yaml
      AGENT99_DATABASE_URL: postgres://agent99@postgres/agent99
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env, to the output of openssl rand -hex 16}
      AGENT99_API_TOKEN: ${AGENT99_API_TOKEN:?set it in .env, to the output of openssl rand -hex 16}
      AGENT99_WEBHOOK_TOKEN: ${AGENT99_WEBHOOK_TOKEN:?set it in .env, to the output of openssl rand -hex 16}
      # Passed on if they are set.
      SIGNOZ_API_KEY:
      SLACK_BOT_TOKEN:
      SLACK_APP_TOKEN:
      ANTHROPIC_API_KEY:
      OPENAI_API_KEY:
      OTEL_EXPORTER_OTLP_ENDPOINT:
    extra_hosts: ["host.docker.internal:host-gateway"]
    volumes:
      - ../agent99.yaml:/etc/agent99.yaml:ro
      - data:/data
      # Docker targets need the next line, and group_add with the id of the socket's group.
      # Whoever controls this container then controls the host.
      # - /var/run/docker.sock:/var/run/docker.sock
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: pgvector/pgvector:0.8.1-pg18
    restart: unless-stopped
    environment:
      POSTGRES_USER: agent99
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, agent99]
      interval: 2s
      retries: 30

volumes:
  data:
  postgres:
