# Three topic mappings of a WebSphere broker profile, and a copy for a legacy program. docs/guides/websphere-to-mq.md walks through it.
# This has not been run against traditional WebSphere or a queue manager.

x-websphere: &websphere # What the links to the bus have in common.
  url: "jmss://was.example.com:7286"
  profile: websphere
  classpath: ["/opt/topicbridge/was/com.ibm.ws.sib.client.thin.jms_*.jar"]
  bus: Trading
  subscription_home: node1.server1-Trading
  username: bridge
  password: "${WAS_PASSWORD}"

links:
  was: {<<: *websphere, topic_space: Default.Topic.Space}
  was-travel: {<<: *websphere, topic_space: Travel}
  mq:
    url: "jmss://mq.example.com:1414"
    profile: ibm-mq
    classpath: ["/opt/topicbridge/mq/*.jar"]
    queue_manager: QM1
    channel: BRIDGE.SVRCONN
    username: bridge
    password: "${MQ_PASSWORD}"
    state_queue: BRIDGE.STATE # Only for `delivery: exactly-once`.

mappings:
  - {name: stock, from: was, to: mq, topic: "stock//.", bidirectional: true} # Bi-directional
  - {name: orders-placed, from: was, to: mq, topic: "orders/placed", delivery: exactly-once} # To IBM MQ
  - {name: fares, from: mq, to: was-travel, topic: "fares//."} # From IBM MQ
  - {name: old-orders, from: was, to: mq, topic: "orders/placed", to_address: OLD.ORDERS, format: plain, charset: 037,
     delivery: exactly-once}
