# BAYESD_API_KEYS=$(openssl rand -hex 24) docker compose up --build
x-bayesd: &bayesd
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s # Longer than BAYESD_DRAIN_SECONDS.
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    redis:
      condition: service_healthy

services:
  api:
    <<: *bayesd
    command: [bayesd, api]
    environment:
      BAYESD_REDIS_URL: redis://redis:6379
      BAYESD_HOST: 0.0.0.0
      BAYESD_PORT: 8000
      BAYESD_API_KEYS: ${BAYESD_API_KEYS:?set it to one or more keys, such as the output of openssl rand -hex 24}
      BAYESD_METRICS_KEY: ${BAYESD_METRICS_KEY:-}
      BAYESD_CORS_ORIGINS: ${BAYESD_CORS_ORIGINS:-}
    ports: ["${BAYESD_PUBLISH:-127.0.0.1:8000}:8000"]
    networks: [default, store]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - >-
          import http.client, os;
          api = http.client.HTTPConnection("127.0.0.1", int(os.environ["BAYESD_PORT"]));
          api.request("GET", "/healthz");
          assert api.getresponse().status == 200
      interval: 10s
      start_period: 30s

  worker:
    <<: *bayesd
    command: [bayesd, worker]
    environment:
      BAYESD_REDIS_URL: redis://redis:6379
      BAYESD_WORKERS: ${BAYESD_WORKERS:-}
    networks: [store]
    healthcheck:
      test: [CMD, bayesd, ready]
      interval: 30s
      start_period: 5m

  redis:
    image: redis:8
    user: redis
    restart: unless-stopped
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --save
      - ""
      - --maxmemory
      - ${BAYESD_REDIS_MEMORY:-4gb}
      - --maxmemory-policy
      - noeviction
    volumes: ["redis:/data"]
    networks: [store]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 1m

networks:
  store:
    internal: true

volumes:
  redis:
