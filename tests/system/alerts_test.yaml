# For `promtool test rules`.
rule_files: [../../config/alerts.yaml]
tests:
  - name: A link that goes from down to stalled is one alert, and a paused route's age is none
    interval: 1m
    input_series:
      - {series: 'topicbridge_link_state{link="mq", state="down"}', values: 0 1 1 0 0}
      - {series: 'topicbridge_link_state{link="mq", state="stalled"}', values: 0 0 0 1 0}
      - {series: 'topicbridge_route_oldest_age_seconds{mapping="slow", to="mq"}', values: 400+60x4}
      - {series: 'topicbridge_route_paused{mapping="slow", to="mq"}', values: 0x4}
      - {series: 'topicbridge_route_oldest_age_seconds{mapping="paused", to="mq"}', values: 400+60x4}
      - {series: 'topicbridge_route_paused{mapping="paused", to="mq"}', values: 1x4}
      - {series: 'topicbridge_dropped_total{reason="echo"}', values: 0+100x4}
    promql_expr_test:
      - expr: count by (alertname, link, mapping) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="TopicbridgeLinkDown", link="mq"}', value: 1}
          - {labels: '{alertname="TopicbridgeBacklogOld", mapping="slow"}', value: 1}
    alert_rule_test:
      - {alertname: TopicbridgeLinkDown, eval_time: 4m}
  - name: Lasting trouble fires, and a source that catches up or a store that fills slowly does not
    interval: 1m
    input_series:
      - {series: 'topicbridge_link_state{link="mq", state="degraded"}', values: 1x20}
      - {series: 'topicbridge_link_state{link="brief", state="degraded"}', values: 0x14 1x5}
      - {series: 'topicbridge_link_lag{link="behind"}', values: 20000+100x20}
      - {series: 'topicbridge_link_lag{link="catching-up"}', values: 90000-100x20}
      - {series: 'topicbridge_queue_oldest_age_seconds{queue="ORDERS"}', values: 0+60x20}
      - {series: 'topicbridge_queue_oldest_age_seconds{queue="SYSTEM.DEAD.LETTER.QUEUE"}', values: 0+60x20}
      - {series: 'topicbridge_store_full_in_seconds{instance="fast"}', values: 3000-60x20}
      - {series: 'topicbridge_store_full_in_seconds{instance="slow"}', values: 90000-60x20}
    promql_expr_test:
      - expr: count by (alertname, link, queue, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="TopicbridgeLinkDegraded", link="mq"}', value: 1}
          - {labels: '{alertname="TopicbridgeSourceLagging", link="behind"}', value: 1}
          - {labels: '{alertname="TopicbridgeQueueOld", queue="ORDERS"}', value: 1}
          - {labels: '{alertname="TopicbridgeStoreFullSoon", instance="fast"}', value: 1}
