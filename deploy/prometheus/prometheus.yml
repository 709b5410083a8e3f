# Scrapes one Motecast server and evaluates its alerts. Add a target for each replica.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: motecast
    authorization:
      credentials_file: /run/secrets/motecast_read_key
    static_configs:
      - targets: ["motecast:8000"]
