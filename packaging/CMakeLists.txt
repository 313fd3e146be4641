target_sources(bridge PRIVATE ${PROJECT_SOURCE_DIR}/bridge/store/backup.cpp)
