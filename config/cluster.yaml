# Clustered topics: run this on several machines, and their buses act as one topic tree. A publisher on any
# reaches the subscribers on all, once. See docs/operations/scaling.md.
#
# There is no `group`: each gateway must read every message, in a consumer group of its own.
gateway: "${SITE}"
data: ./data

links:
  backbone:
    url: "${KAFKA_URL}"
    domain: backbone    # The same on each, so that none sends another's message back.

mappings:
  - name: cluster
    from: bus
    to: backbone
    topic: "#"
    to_address: bus-topics    # One Kafka topic. Its retention is how long a gateway may be away.
    bidirectional: true
    delivery: exactly-once
