# Debian's own interpreter, which sees python3-jsonschema and python3-yaml.
add_test(NAME import COMMAND /usr/bin/python3 -B -m unittest discover -v -s ${CMAKE_CURRENT_SOURCE_DIR} -p *_test.py)
set_tests_properties(import PROPERTIES ENVIRONMENT "TOPICBRIDGE=$<TARGET_FILE:topicbridge>;MOSQUITTO=${MOSQUITTO}")

add_executable(import_fuzzer EXCLUDE_FROM_ALL ../fuzz/import_fuzzer.cpp)
target_link_options(import_fuzzer PRIVATE -fsanitize=fuzzer)
target_link_libraries(import_fuzzer PRIVATE importers)
