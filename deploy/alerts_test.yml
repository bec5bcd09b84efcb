# Run with: promtool test rules deploy/alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: every node of one cluster stops, and another cluster goes on
    interval: 1m
    input_series:
      - {series: 'shardd_member{job="a", instance="n1"}', values: "1x9 stale"}
      - {series: 'up{job="a", instance="n1"}', values: "1x9 0x20"}
      - {series: 'shardd_member{job="b", instance="n2"}', values: "1x30"}
      - {series: 'up{job="b", instance="n2"}', values: "1x30"}
      - {series: 'up{job="something-else", instance="n3"}', values: "0x30"}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 9m, exp_samples: []}
      - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="SharddClusterDown", job="a"}', value: 1}
          - {labels: '{alertname="SharddNodeDown", job="a"}', value: 1}

  - name: the targets vanish from service discovery, and stay away
    interval: 1m
    input_series:
      - {series: 'shardd_member{job="a", instance="n1"}', values: "1x9 stale"}
      - {series: 'up{job="a", instance="n1"}', values: "1x9 stale"}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples: [{labels: '{alertname="SharddClusterDown"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25h
        exp_samples: [{labels: '{alertname="SharddNoMetrics"}', value: 1}]

  - name: a node is replaced by one at another address
    interval: 1m
    input_series:
      - {series: 'shardd_member{job="a", instance="old"}', values: "1x9 stale"}
      - {series: 'shardd_member{job="a", instance="new"}', values: "_x9 1x20"}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}
