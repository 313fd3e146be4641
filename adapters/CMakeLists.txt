add_library(mqtt_packets STATIC mqtt/packet_reader.cpp mqtt/packet_writer.cpp)
target_link_libraries(mqtt_packets PUBLIC bridge)

add_library(adapter_mqtt STATIC
  mqtt/channel.cpp mqtt/dialer.cpp mqtt/filters.cpp mqtt/options.cpp
  mqtt/paho_client.cpp mqtt/paho_linger.cpp mqtt/paho_runtime.cpp mqtt/paho_types.cpp
  mqtt/pipelined_client.cpp mqtt/reasons.cpp mqtt/sink.cpp mqtt/snapshot.cpp mqtt/socket_transport.cpp
  mqtt/source.cpp mqtt/subscribing.cpp mqtt/websocket_transport.cpp)
target_link_libraries(adapter_mqtt PUBLIC mqtt_packets PRIVATE ${PAHO_CPP} ${PAHO_C} Boost::headers OpenSSL::SSL)

add_library(adapter_kafka STATIC
  kafka/consumer.cpp kafka/handle.cpp kafka/interest.cpp kafka/options.cpp kafka/positions.cpp
  kafka/producer.cpp kafka/sink.cpp kafka/source.cpp)
target_link_libraries(adapter_kafka PUBLIC bridge PRIVATE PkgConfig::rdkafka)

add_library(adapter_http STATIC
  http/admin.cpp http/admin_json.cpp http/base64.cpp http/fetch.cpp http/server.cpp)
target_link_libraries(adapter_http PUBLIC bridge PRIVATE Boost::json Boost::url OpenSSL::Crypto)
