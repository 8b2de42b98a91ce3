rule_files: [alerts.yml]
tests:
  - name: a channel that is busy always has some in doubt, and only one that is stuck is an alert
    interval: 1m
    input_series:
      - { series: 'ferrymq_channel_in_doubt{qmgr="A",channel="BUSY"}', values: 50x20 }
      - { series: 'ferrymq_channel_messages_total{qmgr="A",channel="BUSY"}', values: 0+900x20 }
      - { series: 'ferrymq_channel_in_doubt{qmgr="A",channel="STUCK"}', values: 50x20 }
      - { series: 'ferrymq_channel_messages_total{qmgr="A",channel="STUCK"}', values: 900x20 }
    alert_rule_test:
      - alertname: FerryMQInDoubt
        eval_time: 20m
        exp_alerts:
          - exp_labels: { qmgr: A, channel: STUCK, severity: warning }
            exp_annotations:
              summary: Channel STUCK on A has messages in doubt
              remedy: They settle when it reconnects. If the partner is gone for good, see `ferry indoubt`.

  - name: an old message on one of the queue manager's own queues is no alert
    interval: 1m
    input_series:
      - { series: 'ferrymq_queue_oldest_age_seconds{qmgr="A",queue="ORDERS"}', values: 0+60x30 }
      - { series: 'ferrymq_queue_oldest_age_seconds{qmgr="A",queue="SYSTEM.ADMIN.PERFM.EVENT"}', values: 0+60x30 }
    alert_rule_test:
      - { alertname: FerryMQOldMessage, eval_time: 18m }
      - alertname: FerryMQOldMessage
        eval_time: 25m
        exp_alerts:
          - exp_labels: { qmgr: A, queue: ORDERS, severity: warning }
            exp_annotations:
              summary: A message has waited over 15 minutes on ORDERS of A
              remedy: Check the application or the channel that reads it.
