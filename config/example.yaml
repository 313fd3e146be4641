# A gateway between two MQTT brokers, a Kafka cluster and its own bus. docs/reference/configuration.md lists every key.
#   topicbridge check -c config/example.yaml
#   topicbridge explain -c config/example.yaml --from plant plant/7/temp

gateway: plant-1
data: ./data # Relative paths start from this file's folder.

bus:
  mqsc: example.mqsc # Its queues and subscriptions, applied at each start.
  listen: "amqp://127.0.0.1:5672" # For JMS applications. `topicbridge user add` makes their logins.

links:
  plant: {url: "mqtt://127.0.0.1:1883"}
  office: {url: "mqtts://mqtt.example.com"}
  events:
    url: "kafkas://k1.example.com:9093,k2.example.com:9093"
    sasl: SCRAM-SHA-512
    username: bridge
    password: "${KAFKA_PASSWORD}"

mappings:
  # Both ways, in WebSphere's spelling of stock/#.
  - {name: stock, from: plant, to: office, topic: "stock//.", bidirectional: true}

  # Renamed. Old readings are worth nothing, so a full queue drops them.
  - name: temperatures
    from: plant
    to: office
    topic: "plant/+/temp"
    as: "temps/+"
    exclude: ["plant/test/#"]
    max_bytes: 10MiB
    when_full: drop_oldest

  # Many topics gathered in one Kafka topic.
  - {name: audit, from: plant, to: events, topic: "orders/#", to_address: orders}

  # Onto the gateway's own bus. MQTT has only text, so a selector needs to be told what is a number.
  - {name: orders, from: plant, to: bus, topic: "orders/#", selector: "total > 0", types: {total: double}}
