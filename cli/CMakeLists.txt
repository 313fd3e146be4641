add_library(cli_adapters STATIC adapters.cpp)
target_link_libraries(cli_adapters PUBLIC adapter_kafka adapter_mqtt)

add_executable(topicbridge check.cpp explain.cpp get.cpp main.cpp remote.cpp run.cpp status.cpp table.cpp)
target_compile_definitions(topicbridge PRIVATE TOPICBRIDGE_VERSION="${PROJECT_VERSION}")
target_link_libraries(topicbridge PRIVATE cli_adapters adapter_http Boost::json Boost::url CLI11::CLI11)
