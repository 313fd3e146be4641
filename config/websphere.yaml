# Three topic mappings of a WebSphere broker profile. docs/websphere.md walks through it.
# This has not been run against IBM MQ.

gateway: bridge
links:
  apps: {url: "amqp://artemis.example.com", profile: artemis}
  mq:
    url: "amqps://mq.example.com:5672"
    profile: ibm-mq
    client_id: topicbridge # MQ names the subscriptions after it.
    username: bridge
    password: "${MQ_PASSWORD}"

mappings:
  - {name: stock, from: apps, to: mq, topic: "stock//.", bidirectional: true} # Bi-directional
  - {name: orders, from: apps, to: mq, topic: "orders/placed"} # To IBM MQ
  - {name: fares, from: mq, to: apps, topic: "fares//.", as: "travel/fares//."} # From IBM MQ, in topic space Travel
