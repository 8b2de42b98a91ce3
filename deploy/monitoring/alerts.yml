groups:
  - name: ferrymq
    rules:
      - alert: FerryMQDown
        expr: up{job="ferrymq"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is not serving"
          remedy: Check its process and its log.

      - alert: FerryMQRouteBlocked
        expr: ferrymq_route_blocked == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Messages cannot leave {{ $labels.queue }} on {{ $labels.qmgr }}"
          remedy: The console and `ferry status` give the cause and the fix.

      - alert: FerryMQChannelPaused
        expr: ferrymq_channel_state{state="PAUSED"} > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Channel {{ $labels.channel }} on {{ $labels.qmgr }} cannot place a message"
          remedy: The console and `ferry status` give the cause and the fix.

      - alert: FerryMQInDoubt
        expr: ferrymq_channel_in_doubt > 0 and increase(ferrymq_channel_messages_total[5m]) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Channel {{ $labels.channel }} on {{ $labels.qmgr }} has messages in doubt"
          remedy: They settle when it reconnects. If the partner is gone for good, see `ferry indoubt`.

      - alert: FerryMQOldMessage
        expr: ferrymq_queue_oldest_age_seconds{queue!~"SYSTEM\\..*"} > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A message has waited over 15 minutes on {{ $labels.queue }} of {{ $labels.qmgr }}"
          remedy: Check the application or the channel that reads it.

      - alert: FerryMQQueueNearlyFull
        expr: ferrymq_queue_depth > 0.8 * ferrymq_queue_max_depth
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.queue }} on {{ $labels.qmgr }} is over 80% full"
          remedy: Let it drain, or raise its MAXDEPTH.

      - alert: FerryMQDeadLetters
        expr: ferrymq_dead_letters > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.qmgr }} has dead letters"
          remedy: List and replay them in the console, or with `ferry dlq`.

      - alert: FerryMQPutsRefused
        expr: ferrymq_puts_refused == 1 or ferrymq_disk_reserve_bytes == 0
        labels: { severity: critical }
        annotations:
          summary: "The disk of {{ $labels.qmgr }} is full"
          remedy: Free some space, or let the queues drain.

      - alert: FerryMQDiskFilling
        expr: predict_linear(ferrymq_disk_free_bytes[1h], 4 * 3600) < ferrymq_disk_needed_bytes
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The disk of {{ $labels.qmgr }} will be full within four hours"
          remedy: Find the queue that grows, or add space.

      - alert: FerryMQSlowSyncs
        expr: histogram_quantile(0.99, rate(ferrymq_store_sync_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Syncs on {{ $labels.qmgr }} take over 100 ms"
          remedy: Check the disk, and what else is using it.

      - alert: FerryMQStoreStalled
        expr: ferrymq_store_busy_seconds > 5 or increase(ferrymq_store_stalls_total[10m]) > 3
        labels: { severity: critical }
        annotations:
          summary: "Writes on {{ $labels.qmgr }} are stalling"
          remedy: Check the disk, and what else is using it.

      - alert: FerryMQCertificateExpiring
        expr: ferrymq_certificate_expiry_time_seconds - time() < 30 * 86400
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.subject }} on {{ $labels.qmgr }} expires within 30 days"
          remedy: Replace its file, and run REFRESH SECURITY TYPE(SSL).
