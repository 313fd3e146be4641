foreach(suite explain history roles)
  # Debian's own interpreter, which sees python3-yaml.
  add_test(NAME operators-${suite} COMMAND /usr/bin/python3 -B -m unittest -v ${suite}_test
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(operators-${suite} PROPERTIES ENVIRONMENT
    "TOPICBRIDGE_PROGRAM=$<TARGET_FILE:topicbridge>;MOSQUITTO=${MOSQUITTO};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support")
endforeach()
