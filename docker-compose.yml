# A whole cluster. It has no default secrets: see docs/deployment.md for the .env file.
name: shoal

x-shoal: &shoal
  build: .
  init: true
  restart: unless-stopped

x-server-environment: &server-environment
  DATABASE_URL: postgresql://shoal:${POSTGRES_PASSWORD:?see docs/deployment.md}@postgres:5432/shoal
  REDIS_URL: redis://:${REDIS_PASSWORD:?see docs/deployment.md}@redis:6379/0
  SHOAL_SECRET_KEY: ${SHOAL_SECRET_KEY:?see docs/deployment.md}
  SHOAL_PUBLIC_URL: ${SHOAL_PUBLIC_URL:-http://127.0.0.1:8800}
  SHOAL_ALLOWED_HOSTS: web
  SHOAL_REPAIR_AFTER: ${SHOAL_REPAIR_AFTER:-60}

x-server: &server
  <<: *shoal
  environment: *server-environment
  networks: [database, cluster]
  depends_on:
    setup: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-checks: &checks
  interval: 5s
  timeout: 5s
  retries: 3
  start_period: 60s

x-loop-turns: &loop-turns
  <<: *checks
  test: [CMD, python, -m, shoal.local.liveness]

x-node: &node
  <<: *shoal
  environment:
    SHOAL_JOIN_TOKEN: ${SHOAL_JOIN_TOKEN:?see docs/deployment.md}
  networks: [cluster]
  depends_on:
    web: {condition: service_healthy}
  healthcheck: *loop-turns
  deploy: {replicas: 2}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: shoal
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/deployment.md}
    networks: [database]
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      <<: *checks
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, shoal]

  redis:
    image: redis:7
    restart: unless-stopped
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?see docs/deployment.md}
      - --save
      - ""
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?see docs/deployment.md}
    networks: [cluster]
    healthcheck:
      <<: *checks
      test: [CMD, sh, -c, redis-cli ping | grep -q PONG]

  setup:
    <<: *shoal
    restart: "no"
    command: [shoal, setup]
    environment:
      <<: *server-environment
      SHOAL_ADMIN_PASSWORD: ${SHOAL_ADMIN_PASSWORD:?see docs/deployment.md}
      SHOAL_JOIN_TOKEN: ${SHOAL_JOIN_TOKEN:?see docs/deployment.md}
      SHOAL_TOKEN: ${SHOAL_TOKEN:-}
    networks: [database]
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *server
    command: [shoal, web, --host, 0.0.0.0]
    ports: ["${SHOAL_LISTEN:-127.0.0.1:8800}:8800"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8800/healthz', trust_env=False).raise_for_status()"]

  coordinator:
    <<: *server
    command: [shoal, coordinator]
    healthcheck: *loop-turns
    deploy: {replicas: 2}

  # The nodes of a rack share a volume, in which each keeps a folder of its own.
  rack-a:
    <<: *node
    command: [shoal, node, --join, "http://web:8800", --rack, a, --slots, "${SHOAL_SLOTS:-2}", --memory, "${SHOAL_MEMORY:-2GB}"]
    volumes: [rack-a:/data]

  rack-b:
    <<: *node
    command: [shoal, node, --join, "http://web:8800", --rack, b, --slots, "${SHOAL_SLOTS:-2}", --memory, "${SHOAL_MEMORY:-2GB}"]
    volumes: [rack-b:/data]

networks:
  cluster:
  # Nodes run users' code, and have no way to the database.
  database: {internal: true}

volumes:
  postgres:
  rack-a:
  rack-b:
