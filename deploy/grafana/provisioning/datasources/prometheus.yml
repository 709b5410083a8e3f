apiVersion: 1
datasources:
  - name: Motecast's Prometheus
    uid: motecast-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    jsonData:
      timeInterval: 15s
