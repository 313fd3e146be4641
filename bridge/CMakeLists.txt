add_library(bridge STATIC
  carried_fields.cpp core.cpp dead_letters.cpp echo_ledger.cpp gateway.cpp hash.cpp inbound.cpp intake.cpp
  link.cpp log.cpp loop.cpp marker.cpp outbound.cpp outgoing.cpp replay.cpp router.cpp supervisor.cpp
  topic_tree.cpp trimmer.cpp waiting_room.cpp worker.cpp
  store/data_folder.cpp store/database.cpp store/queues.cpp store/record.cpp store/row.cpp store/sqlite.cpp
  store/store.cpp)
target_link_libraries(bridge PUBLIC mappings Threads::Threads
                             PRIVATE Boost::headers PkgConfig::xxhash spdlog::spdlog SQLite::SQLite3)
