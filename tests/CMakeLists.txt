find_package(GTest REQUIRED)
find_library(RAPIDCHECK rapidcheck REQUIRED)
find_program(MOSQUITTO mosquitto PATHS /usr/sbin REQUIRED)
pkg_check_modules(mosquitto REQUIRED IMPORTED_TARGET libmosquitto)

foreach(folder bench console docs fuzz import install operators)
  add_subdirectory(${folder})
endforeach()

# Optimising the tests would cost more time than it saves.
add_compile_options(-O0)

add_library(test_process STATIC support/paths.cpp support/process.cpp support/sample.cpp)
target_link_libraries(test_process PUBLIC mappings)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE amqp_listener cases cli_adapters mqsc test_process GTest::gmock_main SQLite::SQLite3 ${RAPIDCHECK})
add_test(NAME unit COMMAND unit_tests)

add_library(test_brokers STATIC brokers/mqtt_peers.cpp brokers/mqtt_servers.cpp
  brokers/amqp_servers.cpp brokers/http_proxy.cpp brokers/jms_app.cpp
  brokers/certificates.cpp brokers/kafka_client.cpp brokers/kafka_peers.cpp brokers/kafka_server.cpp
  brokers/mosquitto.cpp brokers/mqtt_relay.cpp brokers/scripted_mqtt.cpp support/gateway_process.cpp
  brokers/kafka_cluster.cpp brokers/jms_providers.cpp brokers/liberty_files.cpp)
set_source_files_properties(brokers/mqtt_peers.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# In one small file, so that the rest is the same to the compiler cache in every checkout.
set_source_files_properties(support/paths.cpp PROPERTIES COMPILE_DEFINITIONS
  "TOPICBRIDGE_BUILD=\"${PROJECT_BINARY_DIR}\";TOPICBRIDGE_SOURCE=\"${PROJECT_SOURCE_DIR}\";TOPICBRIDGE_MOSQUITTO=\"${MOSQUITTO}\"")
target_link_libraries(test_brokers PUBLIC adapter_http test_process Boost::json GTest::gmock PkgConfig::rdkafka
                                   PRIVATE PkgConfig::mosquitto)
add_dependencies(test_brokers topicbridge)

file(GLOB sources CONFIGURE_DEPENDS conformance/*.cpp system/*.cpp)
add_executable(broker_tests ${sources})
target_link_libraries(broker_tests PRIVATE test_brokers adapter_jms OpenSSL::SSL GTest::gmock_main)

foreach(folder example faults limits store)
  add_subdirectory(${folder})
endforeach()

# Groups that run side by side. Each starts its own servers, and every test is in exactly one.
add_test(NAME conformance-jms-liberty COMMAND broker_tests --gtest_filter=Adapters/*/jmsLiberty)
add_test(NAME system-jms-liberty COMMAND broker_tests --gtest_filter=LibertyLink*)
add_test(NAME system-jms-links COMMAND broker_tests --gtest_filter=ProviderLink*)
add_test(NAME system-ibm-profiles COMMAND broker_tests --gtest_filter=IbmProfile*)
add_test(NAME conformance-jms-activemq COMMAND broker_tests --gtest_filter=Adapters/*/jmsActivemq)
add_test(NAME conformance-jms-artemis COMMAND broker_tests --gtest_filter=Adapters/*/jmsArtemis)
if(DEFINED ENV{TOPICBRIDGE_MQ_HOST})
  add_test(NAME conformance-jms-queue-manager COMMAND broker_tests --gtest_filter=Adapters/*/jmsQueueManager)
endif()
add_test(NAME conformance-kafka COMMAND broker_tests --gtest_filter=Adapters/*/kafka)
add_test(NAME conformance-mqtt COMMAND broker_tests --gtest_filter=Adapters/*-*/kafka:*/artemis*:*/rabbitmq*:*/activemq:*/example:*/jms*)
add_test(NAME conformance-example COMMAND broker_tests --gtest_filter=Adapters/*/example)
add_test(NAME conformance-mqtt-artemis COMMAND broker_tests --gtest_filter=Adapters/*/artemisMqtt*)
add_test(NAME conformance-mqtt-rabbitmq COMMAND broker_tests --gtest_filter=Adapters/*/rabbitmqMqtt*)
add_test(NAME conformance-amqp COMMAND broker_tests --gtest_filter=Adapters/*/artemis)
add_test(NAME conformance-amqp-activemq COMMAND broker_tests --gtest_filter=Adapters/*/activemq)
add_test(NAME conformance-amqp-rabbitmq COMMAND broker_tests --gtest_filter=Adapters/*/rabbitmq4)
add_test(NAME system-amqp COMMAND broker_tests --gtest_filter=Amqp*)
add_test(NAME system-listener COMMAND broker_tests --gtest_filter=Listener*)
add_test(NAME system-kafka COMMAND broker_tests --gtest_filter=Kafka*-KafkaNodes*:KafkaLog*:KafkaAccess*)
add_test(NAME system-kafka-failures COMMAND broker_tests --gtest_filter=KafkaNodes*:KafkaLog*:KafkaAccess*)
add_test(NAME system-groups COMMAND broker_tests --gtest_filter=Group*)
add_test(NAME system-jms COMMAND broker_tests --gtest_filter=Jms*)
add_test(NAME system-operations COMMAND broker_tests --gtest_filter=Operations*)
add_test(NAME system-bus COMMAND broker_tests --gtest_filter=BusProcess*:HttpApi*)
add_test(NAME system-mqtt COMMAND broker_tests --gtest_filter=Mqtt*)
add_test(NAME system-paho COMMAND broker_tests --gtest_filter=Drivers/*/paho)
add_test(NAME system-pipelined COMMAND broker_tests --gtest_filter=Drivers/*/pipelined)
add_test(NAME system COMMAND broker_tests --gtest_filter=-Mqtt*:Drivers/*:Adapters/*:Amqp*:Group*:Jms*:Listener*:Operations*:Kafka*:BusProcess*:HttpApi*:LibertyLink*:ProviderLink*:IbmProfile*)

# The longest groups start first, and those that mostly wait run beside those that keep the cores busy.
set(cost 2000)
foreach(group conformance-jms-liberty system-amqp system-kafka-failures system-paho system-jms-liberty system-operations
              system-mqtt system-jms-links system-groups conformance-jms-artemis system-kafka conformance-jms-activemq)
  math(EXPR cost "${cost} - 1")
  set_tests_properties(${group} PROPERTIES COST ${cost})
endforeach()

# A few of those tests again, which .ci/run gives to ThreadSanitizer. Only `ctest -C Short` runs this.
set(reloads Adapters/Conformance.AReloadAdds*)
add_test(NAME reloads CONFIGURATIONS Short COMMAND broker_tests
  --gtest_filter=OperationsReload*:${reloads}/paho5:${reloads}/pipelined5:${reloads}/kafka:${reloads}/artemis)
