# Scrapes one monitord on each node. List the nodes in nodes.yml, which Prometheus reads again when it changes.
global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files:
  - alerts.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  - job_name: libmonitor
    file_sd_configs:
      - files: [nodes.yml]
