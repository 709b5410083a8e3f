# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a likely breach pages once, whatever the replicas, and never for a stale series
    interval: 1m
    input_series:
      - {series: 'motecast_series_breach_probability{job="motecast", instance="a", series="disk"}', values: 0.9+0x10}
      - {series: 'motecast_series_breach_probability{job="motecast", instance="b", series="disk"}', values: 0.9+0x10}
      - {series: 'motecast_series_breach_probability{job="motecast", instance="a", series="calm"}', values: 0.5+0x10}
      - {series: 'motecast_series_breach_probability{job="motecast", instance="a", series="gone"}', values: 1+0x10}
      - {series: 'motecast_series_status{job="motecast", instance="a", series="gone", status="stale"}', values: 1+0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: MotecastBreachLikely, exp_alerts: []}
      - eval_time: 6m
        alertname: MotecastBreachLikely
        exp_alerts:
          - exp_labels: {job: motecast, series: disk, severity: critical}
            exp_annotations: {summary: disk reaches its threshold with probability 90%.}

  - name: drift warns for as long as it lasts
    interval: 1m
    input_series:
      - {series: 'motecast_series_status{job="motecast", series="load", status="drifting"}', values: 1+0x7 stale}
      - {series: 'motecast_series_status{job="motecast", series="calm", status="stable"}', values: 1+0x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: MotecastSeriesDrifting
        exp_alerts:
          - exp_labels: {job: motecast, series: load, severity: warning}
            exp_annotations: {summary: load is drifting.}
      - {eval_time: 9m, alertname: MotecastSeriesDrifting, exp_alerts: []}

  - name: an anomaly is judged by the server's threshold, and only in a live, warm series
    interval: 1m
    input_series:
      - {series: 'motecast_anomaly_threshold{job="motecast"}', values: 0.9+0x3}
      - {series: 'motecast_series_anomaly_score{job="motecast", series="load"}', values: 0.1 0.95 0.1}
      - {series: 'motecast_series_anomaly_score{job="motecast", series="young"}', values: 1+0x3}
      - {series: 'motecast_series_status{job="motecast", series="young", status="warming"}', values: 1+0x3}
    alert_rule_test:
      - eval_time: 1m
        alertname: MotecastSeriesAnomalous
        exp_alerts:
          - exp_labels: {job: motecast, series: load, severity: info}
            exp_annotations: {summary: The newest value of load is an anomaly.}
      - {eval_time: 2m, alertname: MotecastSeriesAnomalous, exp_alerts: []}

  - name: stale feeds and unwatched thresholds warn for the whole fleet
    interval: 1m
    input_series:
      - {series: 'motecast_fleet_series{job="motecast", status="stale"}', values: 0+0x19 3+0x20}
      - {series: 'motecast_fleet_series{job="motecast", status="stable"}', values: 50+0x40}
      - {series: 'motecast_fleet_ungauged_thresholds{job="motecast"}', values: 0+0x19 7+0x20}
    alert_rule_test:
      - {eval_time: 19m, alertname: MotecastFeedsStale, exp_alerts: []}
      - {eval_time: 19m, alertname: MotecastThresholdsUnwatched, exp_alerts: []}
      - eval_time: 36m
        alertname: MotecastFeedsStale
        exp_alerts:
          - exp_labels: {job: motecast, severity: warning}
            exp_annotations: {summary: "3 series get no more observations; /v1/drift?status=stale lists them."}
      - eval_time: 36m
        alertname: MotecastThresholdsUnwatched
        exp_alerts:
          - exp_labels: {job: motecast, severity: warning}
            exp_annotations: {summary: "7 series have a threshold but no gauge: the cap is reached, or alert_horizon is too long."}

  - name: an outage pages, and a restart does not
    interval: 1m
    input_series:
      - {series: 'up{job="motecast", instance="a"}', values: 1 0 1 1 0+0x5}
      - {series: 'motecast_redis_up{job="motecast", instance="b"}', values: 1 0 1 1 0+0x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: MotecastDown, exp_alerts: []}
      - {eval_time: 1m, alertname: MotecastRedisAway, exp_alerts: []}
      - eval_time: 7m
        alertname: MotecastDown
        exp_alerts:
          - exp_labels: {job: motecast, instance: a, severity: critical}
            exp_annotations: {summary: a does not answer.}
      - eval_time: 7m
        alertname: MotecastRedisAway
        exp_alerts:
          - exp_labels: {job: motecast, instance: b, severity: critical}
            exp_annotations: {summary: b cannot write to Redis.}

  - name: failures and rejections count as shares, and a client's error is no failure
    interval: 1m
    input_series:
      - {series: 'motecast_requests_total{job="motecast", status="422"}', values: 0+90x50}
      - {series: 'motecast_requests_total{job="motecast", status="503"}', values: 0+0x19 10+10x30}
      - {series: 'motecast_observations_total{job="motecast", outcome="accepted"}', values: 0+80x50}
      - {series: 'motecast_observations_total{job="motecast", outcome="rejected"}', values: 0+0x19 20+20x30}
    alert_rule_test:
      - {eval_time: 19m, alertname: MotecastRequestsFailing, exp_alerts: []}
      - {eval_time: 19m, alertname: MotecastObservationsRejected, exp_alerts: []}
      - eval_time: 45m
        alertname: MotecastRequestsFailing
        exp_alerts:
          - exp_labels: {job: motecast, severity: critical}
            exp_annotations: {summary: 10% of requests fail.}
      - eval_time: 45m
        alertname: MotecastObservationsRejected
        exp_alerts:
          - exp_labels: {job: motecast, severity: warning}
            exp_annotations: {summary: 20% of observations are rejected; the receipts say why.}
