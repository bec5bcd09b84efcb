# Prometheus alert rules for shardd. They take each cluster to be one scrape job.
groups:
  - name: shardd
    rules:
      # The other rules need a node that answers. These three do not, and they work under any job name.
      - alert: SharddClusterDown
        expr: count by (job) (last_over_time(shardd_member[1d])) unless count by (job) (shardd_member)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No node of {{ $labels.job }} answers its scrapes."
          description: "Start the nodes, or mend service discovery. If the cluster was retired, this ends within a day."

      - alert: SharddNodeDown
        expr: up == 0 and on (job, instance) last_over_time(shardd_member[1d])
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer its scrapes."
          description: "Start the node, or check its --http port and its certificate."

      - alert: SharddNoMetrics
        expr: absent(shardd_member)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No node of any shardd cluster is scraped."
          description: "Start the nodes with --http, and check Prometheus's targets."

      - alert: SharddShardUnavailable
        expr: shardd_cluster_healthy == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A shard of {{ $labels.job }} serves nothing."
          description: "Run `shardctl status`, which names the shard and the remedy."

      - alert: SharddNoController
        expr: max by (job) (shardd_controller_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The controller of {{ $labels.job }} has no leader that is scraped."
          description: "Shards go on, but nothing is repaired. Run `shardctl status`."

      - alert: SharddReplicasMissing
        expr: shardd_cluster_full == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Some replicas of {{ $labels.job }} are missing or behind."
          description: "Run `shardctl status --full`. Stop no node until it exits 0."

      - alert: SharddNodeSilent
        expr: min by (job) (shardd_nodes{state="silent"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} nodes of {{ $labels.job }} are not live."
          description: "Run `shardctl nodes`. Start them, or remove those that are lost for good."

      - alert: SharddNodeNotReady
        expr: shardd_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not in touch with a cluster, or has not caught up."
          description: "Its /readyz says which. Check its network, its certificate and its log."

      - alert: SharddNodeHalted
        expr: shardd_halted == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} serves nothing until a recovery is finished."
          description: "If `shardctl recover` is not running, run it again."

      - alert: SharddReplicaParked
        expr: shardd_replicas{state="parked"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} replicas on {{ $labels.instance }} have stopped applying."
          description: "Run `shardctl status`, which gives the reason."

      - alert: SharddElectionChurn
        expr: sum by (job) (increase(shardd_elections_won_total[10m])) > 3 * sum by (job) (shardd_replicas{state=~"leading|leaderless"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Leaders keep changing in {{ $labels.job }}."
          description: "Compare round trips and sync times with --election-timeout, and raise it."

      - alert: SharddSlowCommands
        expr: histogram_quantile(0.99, rate(shardd_parcel_duration_seconds_bucket{kind="command"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The slowest commands on {{ $labels.instance }} take {{ $value | humanizeDuration }}."
          description: "Look at sync times, apply times and budgets on this node and its peers."

      - alert: SharddSlowSyncs
        expr: histogram_quantile(0.99, rate(shardd_log_sync_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The slowest syncs on {{ $labels.instance }} take {{ $value | humanizeDuration }}."
          description: "Give the log a faster disk, or one of its own with --log-dir."

      - alert: SharddSlowLoop
        expr: shardd_loop_delay_seconds > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The event loop of {{ $labels.instance }} is overloaded or stuck."
          description: "Take a CPU profile and a goroutine dump. Add CPU or nodes."

      - alert: SharddApplyLagging
        expr: shardd_apply_lag_entries > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A replica on {{ $labels.instance }} is {{ $value }} entries behind its log."
          description: "Take a CPU profile to find a slow handler, or split the busy shard."

      - alert: SharddBudgetSpent
        expr: shardd_budget_used_bytes / shardd_budget_limit_bytes > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.budget }} budget of {{ $labels.instance }} is spent, so it pushes back."
          description: "Lower the load or add nodes. See the budgets in docs/monitoring.md."

      - alert: SharddDiskFilling
        expr: predict_linear(shardd_disk_free_bytes[1h], 6 * 3600) < 0 or shardd_disk_free_bytes < 1024 * 1024 * 1024
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} has under 1 GiB left, or will be full within six hours."
          description: "Enlarge the disk, or add a node."

      - alert: SharddDiskFull
        expr: shardd_disk_full == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses commands for lack of space."
          description: "Free some space, or drop a space. It resumes by itself."

      - alert: SharddDiskStalled
        expr: shardd_disk_stalled == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.instance }} has stopped answering."
          description: "Check the device, and replace the node if it does not come back."

      - alert: SharddMessagesStuck
        expr: shardd_messages{state=~"overdue|failed"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} leads shards with {{ $value }} {{ $labels.state }} messages."
          description: "shardctl messages lists them, and says why."

      - alert: SharddCertificateExpiring
        expr: shardd_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires in {{ $value | humanizeDuration }}."
          description: "Renew it as docs/security.md says. No restart is needed."
