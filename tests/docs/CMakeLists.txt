foreach(group pages walkthroughs)
  # Debian's own interpreter, which sees python3-markdown-it and python3-yaml.
  add_test(NAME docs-${group} COMMAND /usr/bin/python3 -B -m unittest -v test_${group}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(docs-${group} PROPERTIES ENVIRONMENT
    "TOPICBRIDGE_PROGRAM=$<TARGET_FILE:topicbridge>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support:${PROJECT_SOURCE_DIR}/packaging/manuals")
endforeach()
