add_executable(bare_paho EXCLUDE_FROM_ALL bare_paho.cpp)
target_link_libraries(bare_paho PRIVATE ${PAHO_CPP} ${PAHO_C} Threads::Threads)

add_executable(bench EXCLUDE_FROM_ALL
  amqp_load.cpp amqp_scenarios.cpp group_scenarios.cpp jms_link_scenarios.cpp jms_load.cpp jms_scenarios.cpp
  bus_scenarios.cpp contenders.cpp flashmq_scenarios.cpp kafka_load.cpp kafka_scenarios.cpp ledger.cpp main.cpp
  history_scenarios.cpp measuring.cpp mqtt_load.cpp mqtt_scenarios.cpp report.cpp)
target_link_libraries(bench PRIVATE bridge_store test_brokers CLI11::CLI11 ${PROTON})
add_dependencies(bench bare_paho)
