# Debian's own Python is the one that sees python3-selenium.
find_program(CONSOLE_PYTHON python3 HINTS /usr/bin REQUIRED)
foreach(suite browser messages port protocols truth)
  add_test(NAME console-${suite} COMMAND ${CONSOLE_PYTHON} -B -m unittest -v ${suite}_test
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(console-${suite} PROPERTIES ENVIRONMENT
    "TOPICBRIDGE_PROGRAM=$<TARGET_FILE:topicbridge>;MOSQUITTO=${MOSQUITTO};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support")
endforeach()
