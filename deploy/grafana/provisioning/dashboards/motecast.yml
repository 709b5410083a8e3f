apiVersion: 1
providers:
  - name: Motecast
    type: file
    options:
      path: /var/lib/grafana/dashboards
