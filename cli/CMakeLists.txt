add_compile_definitions(TOPICBRIDGE_VERSION="${PROJECT_VERSION}")

add_library(cli_adapters STATIC adapters.cpp)
target_link_libraries(cli_adapters PUBLIC adapter_amqp adapter_jms adapter_kafka adapter_mqtt)

add_library_of_folders(mqsc mqsc)
target_link_libraries(mqsc PUBLIC bridge_runtime)

add_library_of_folders(cases cases)
target_link_libraries(cases PUBLIC console)

add_library_of_folders(cli commands daemon support)
target_link_libraries(cli PUBLIC cases cli_adapters adapter_http amqp_listener console importers mqsc
                          PRIVATE Boost::json Boost::url PkgConfig::pugixml PkgConfig::systemd)

add_executable(topicbridge main.cpp)
target_link_libraries(topicbridge PRIVATE cli Boost::json CLI11::CLI11)
