# Every replica reports the same fleet, so the rules about series take the maximum over replicas, and fire once.
groups:
  - name: motecast-series
    rules:
      - alert: MotecastBreachLikely
        # A stale series' forecast is of a time that has passed.
        expr: |
          max by (job, series, target) (motecast_series_breach_probability) > 0.8
          unless on (job, series) motecast_series_status{status="stale"}
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.series }} reaches its threshold with probability {{ $value | humanizePercentage }}."

      - alert: MotecastSeriesDrifting
        expr: max by (job, series) (motecast_series_status{status="drifting"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.series }} is drifting."

      - alert: MotecastSeriesAnomalous
        expr: |
          max by (job, series) (motecast_series_anomaly_score)
          >= on (job) group_left max by (job) (motecast_anomaly_threshold)
          unless on (job, series) motecast_series_status{status=~"stale|warming"}
        labels: {severity: info}
        annotations:
          summary: "The newest value of {{ $labels.series }} is an anomaly."

      - alert: MotecastFeedsStale
        expr: max by (job) (motecast_fleet_series{status="stale"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} series get no more observations; /v1/drift?status=stale lists them."

      - alert: MotecastThresholdsUnwatched
        expr: max by (job) (motecast_fleet_ungauged_thresholds) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} series have a threshold but no gauge: the cap is reached, or alert_horizon is too long."

  - name: motecast-service
    rules:
      - alert: MotecastDown
        expr: up{job="motecast"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: MotecastRedisAway
        expr: motecast_redis_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write to Redis."

      - alert: MotecastRequestsFailing
        expr: |
          sum by (job) (rate(motecast_requests_total{status=~"5.."}[5m]))
          / sum by (job) (rate(motecast_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail."

      - alert: MotecastObservationsRejected
        expr: |
          sum by (job) (rate(motecast_observations_total{outcome="rejected"}[5m]))
          / sum by (job) (rate(motecast_observations_total[5m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of observations are rejected; the receipts say why."
