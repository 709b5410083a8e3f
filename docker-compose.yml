# deploy/make-secrets .env          once: there is no default key or password
# docker compose up                 Motecast on http://127.0.0.1:8000, and Grafana on http://127.0.0.1:3000
# docker compose --profile gpu up   the same, with the CUDA image in place of the CPU one

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local  # rotates, which the default driver does not

x-motecast: &motecast
  <<: *confined
  environment:
    MOTECAST_API_KEY: ${MOTECAST_API_KEY:?run deploy/make-secrets .env}
    MOTECAST_READ_KEY: ${MOTECAST_READ_KEY:?run deploy/make-secrets .env}
    MOTECAST_REDIS_URL: redis://:${REDIS_PASSWORD:?run deploy/make-secrets .env}@redis:6379
    MOTECAST_WORKERS: ${MOTECAST_WORKERS:-1}
  ports: ["${MOTECAST_PUBLISH:-127.0.0.1:8000}:8000"]
  networks:
    default:
      aliases: [motecast]
    store:
  depends_on:
    redis:
      condition: service_healthy
  init: true
  read_only: true
  tmpfs: [/tmp]
  stop_grace_period: 45s

services:
  motecast:
    <<: *motecast
    profiles: ["", cpu]  # the empty name is on only while no profile is chosen
    build:
      context: .
      dockerfile: docker/Dockerfile

  motecast-gpu:
    <<: *motecast
    profiles: [gpu]
    build:
      context: .
      dockerfile: docker/Dockerfile
      args:
        TORCH: cuda
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}

  redis:
    <<: *confined
    image: redis:8
    user: redis
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --save
      - ""
      - --maxmemory
      - ${REDIS_MAXMEMORY:-0}
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${REDIS_PASSWORD:?run deploy/make-secrets .env}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run deploy/make-secrets .env}
    networks: [store]
    volumes: [redis:/data]
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 10m  # a large append-only file takes long to load
    read_only: true
    stop_grace_period: 45s

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    secrets: [motecast_read_key]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run deploy/make-secrets .env}
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/var/lib/grafana/dashboards:ro
      - grafana:/var/lib/grafana

secrets:
  motecast_read_key:
    environment: MOTECAST_READ_KEY

networks:
  store:
    internal: true

volumes:
  redis:
  prometheus:
  grafana:
