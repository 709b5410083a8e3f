# docker compose up: Motecast on http://127.0.0.1:8000, with a persistent Redis that only it can reach.
services:
  motecast:
    build:
      context: .
      dockerfile: docker/Dockerfile
    environment:
      MOTECAST_REDIS_URL: redis://redis:6379
    ports:
      - 127.0.0.1:8000:8000
    depends_on:
      redis:
        condition: service_healthy
    restart: unless-stopped

  redis:
    image: redis:8
    command: redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction --save ""
    volumes:
      - redis:/data
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 2s
      retries: 60
    restart: unless-stopped

volumes:
  redis:
