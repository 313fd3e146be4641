find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

foreach(group backup includes manuals package sandbox services source)
  add_test(NAME install-${group} COMMAND Python3::Interpreter -B -m unittest -v test_${group}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(install-${group} PROPERTIES ENVIRONMENT
    "TOPICBRIDGE_PROGRAM=$<TARGET_FILE:topicbridge>;MOSQUITTO=${MOSQUITTO};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support")
endforeach()
# Where no locale is set, Python would set one, and the fresh clone's build would then miss the compiler cache.
set_property(TEST install-source APPEND PROPERTY ENVIRONMENT PYTHONCOERCECLOCALE=0)
# Both install from the one build folder, and write there.
set_tests_properties(install-package install-source PROPERTIES RESOURCE_LOCK installing)
