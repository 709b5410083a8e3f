# Adds Prometheus and Grafana (http://127.0.0.1:3000). Paths start from the project's root:
# docker compose -f docker-compose.yml -f deploy/docker-compose.monitoring.yml up
services:
  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/var/lib/grafana/dashboards:ro
    ports:
      - 127.0.0.1:3000:3000
    restart: unless-stopped

volumes:
  prometheus:
