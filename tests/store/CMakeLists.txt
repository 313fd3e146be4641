add_library(faulty_vfs OBJECT faulty_disk.cpp)
set_target_properties(faulty_vfs PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(faulty_vfs PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(faulty_vfs PUBLIC SQLite::SQLite3 Threads::Threads)

add_library(faulty_disk MODULE preload.cpp)
set_target_properties(faulty_disk PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(faulty_disk PRIVATE faulty_vfs)
