add_compile_options(${message_path_options})
add_library_of_folders(net net)
target_link_libraries(net PUBLIC bridge_adapter PRIVATE Boost::headers OpenSSL::SSL)

add_library_of_folders(mqtt_codec mqtt/codec)
target_link_libraries(mqtt_codec PUBLIC bridge_adapter)
add_library_of_folders(adapter_mqtt mqtt mqtt/paho mqtt/pipelined)
target_link_libraries(adapter_mqtt PUBLIC mqtt_codec net PRIVATE ${PAHO_CPP} ${PAHO_C} Boost::headers)

add_library_of_folders(adapter_kafka kafka)
target_link_libraries(adapter_kafka PUBLIC bridge_adapter PRIVATE net Boost::json PkgConfig::rdkafka)

add_library_of_folders(amqp_codec amqp/codec)
target_link_libraries(amqp_codec PUBLIC bridge_adapter ${PROTON} PRIVATE Boost::url)
add_library_of_folders(adapter_amqp amqp/client)
target_link_libraries(adapter_amqp PUBLIC amqp_codec net)
add_library_of_folders(amqp_listener amqp/listener)
target_link_libraries(amqp_listener PUBLIC amqp_codec net bridge_clients)

add_subdirectory(jms)

add_library_of_folders(adapter_http admin/http)
target_link_libraries(adapter_http PUBLIC net bridge_runtime Boost::json PRIVATE Boost::url OpenSSL::Crypto)
add_subdirectory(admin/console)
