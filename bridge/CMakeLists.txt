add_compile_options(${message_path_options})

# Each folder may use only those before it, which scripts/check-includes enforces.
set(below mappings)
foreach(folder base message routing adapter store bus ingress egress runtime clients)
  add_library_of_folders(bridge_${folder} ${folder} ${folder}/*)
  target_link_libraries(bridge_${folder} PUBLIC ${below})
  set(below bridge_${folder})
endforeach()

target_link_libraries(bridge_base PUBLIC Threads::Threads
                                  PRIVATE Boost::headers OpenSSL::Crypto PkgConfig::xxhash spdlog::spdlog)
target_link_libraries(bridge_message PRIVATE Boost::json PkgConfig::pugixml)
target_link_libraries(bridge_routing PRIVATE OpenSSL::Crypto)
target_link_libraries(bridge_store PRIVATE SQLite::SQLite3)
target_link_libraries(bridge_bus PRIVATE OpenSSL::Crypto)
