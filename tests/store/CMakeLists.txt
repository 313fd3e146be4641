add_library(faulty_files OBJECT faulty_disk.cpp)
set_target_properties(faulty_files PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(faulty_files PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(faulty_files PUBLIC Threads::Threads)

add_library(faulty_disk MODULE preload.cpp)
set_target_properties(faulty_disk PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(faulty_disk PRIVATE faulty_files)

add_executable(store_tests damage_test.cpp direct_write_test.cpp failing_disk_test.cpp open_store.cpp
                           power_loss_test.cpp program_test.cpp segment_test.cpp ../unit/support/bus_fixture.cpp
                           ../unit/support/fake_gateway.cpp)
target_link_libraries(store_tests PRIVATE cli_adapters faulty_files mqsc test_brokers GTest::gmock_main)
add_dependencies(store_tests faulty_disk)
add_test(NAME store COMMAND store_tests)
