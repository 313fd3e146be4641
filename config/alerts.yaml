# Prometheus alert rules. They take the scrape job to be called topicbridge.
# docs/operations/troubleshooting.md says what to do.
groups:
  - name: topicbridge
    rules:
      - alert: TopicbridgeUnreachable
        expr: up{job="topicbridge"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Its sources' brokers keep messages only up to their own limits."

      - alert: TopicbridgeLinkDown
        expr: sum without (state) (topicbridge_link_state{state=~"down|connecting|stalled"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Link {{ $labels.link }} is down or stalled. `topicbridge status` gives the cause."

      - alert: TopicbridgeLinkFlapping
        expr: increase(topicbridge_link_failures_total[10m]) > 10 and on (instance, link) max_over_time(topicbridge_link_state{state=~"up|degraded"}[10m]) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Link {{ $labels.link }} keeps losing its connection. Another client may have its client id."

      - alert: TopicbridgeLinkDegraded
        expr: topicbridge_link_state{state="degraded"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Link {{ $labels.link }} is connected, but part of its work fails. `topicbridge status` gives the cause."

      - alert: TopicbridgeSourceLagging
        expr: topicbridge_link_lag > 10000 and deriv(topicbridge_link_lag[10m]) >= 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Link {{ $labels.link }} is over 10,000 records behind its Kafka topics, and is not catching up."

      - alert: TopicbridgeSourceHeld
        expr: topicbridge_link_state{state="held"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Link {{ $labels.link }} is not being read, since a queue or the store is full. Its broker may drop messages."

      - alert: TopicbridgeStoreFilling
        expr: topicbridge_store_filling == 1 unless topicbridge_store_full == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The store or its disk is running out of room. `topicbridge status` names the largest backlog."

      - alert: TopicbridgeStoreFullSoon
        expr: topicbridge_store_full_in_seconds < 3600 unless topicbridge_store_full == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "If the backlogs go on growing, the store is full within an hour."

      - alert: TopicbridgeStoreFull
        expr: topicbridge_store_full == 1
        labels: {severity: critical}
        annotations:
          summary: "The store or its disk is nearly full, so the sources that fill it are held."

      - alert: TopicbridgeStoreFailing
        expr: topicbridge_store_failing == 1
        labels: {severity: critical}
        annotations:
          summary: "The store cannot be written, so nothing is acknowledged. Its disk is full or reports errors."

      - alert: TopicbridgeBacklogOld
        expr: topicbridge_route_oldest_age_seconds > 300 unless topicbridge_route_paused == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Messages of mapping {{ $labels.mapping }} have waited over five minutes for {{ $labels.to }}."

      - alert: TopicbridgeQueueOld
        expr: topicbridge_queue_oldest_age_seconds{queue!="SYSTEM.DEAD.LETTER.QUEUE"} > 900
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A message has waited over 15 minutes on the bus's queue {{ $labels.queue }}. Its consumer may have stopped."

      - alert: TopicbridgeRoutePaused
        expr: topicbridge_route_paused == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Mapping {{ $labels.mapping }} has been paused for an hour."

      - alert: TopicbridgeDeadLetters
        expr: topicbridge_dead_letters > 0
        labels: {severity: warning}
        annotations:
          summary: "Dead letters are waiting. See `topicbridge dead-letters list --summary`."

      - alert: TopicbridgeDropping
        expr: increase(topicbridge_dropped_total{reason=~"too_large|queue_full|expired"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Messages are being dropped as {{ $labels.reason }}."

      - alert: TopicbridgeReloadRefused
        expr: topicbridge_reload_refused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The config file was refused, so it is not what runs, and a restart may fail."

      - alert: TopicbridgeRemovalPending
        expr: topicbridge_link_pending_removals > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The broker of link {{ $labels.link }} still has subscriptions that nothing reads."
