# Only the build needs a JDK. The program carries the agent inside it.
find_package(Java 9 REQUIRED COMPONENTS Development)
find_file(JMS_API geronimo-jms_1.1_spec.jar PATHS /usr/share/java REQUIRED)
find_file(JARJAR jarjar.jar PATHS /usr/share/java REQUIRED)
file(GLOB_RECURSE java CONFIGURE_DEPENDS agent/*.java)
add_custom_command(OUTPUT agent_jar.cpp DEPENDS agent/build.cmake ${java} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DJAVA=${Java_JAVA_EXECUTABLE} -DJAVAC=${Java_JAVAC_EXECUTABLE} -DJAR=${Java_JAR_EXECUTABLE}
          -DJMS_API=${JMS_API} -DJARJAR=${JARJAR} "-DSOURCES=${java}" -DOUTPUT=agent_jar.cpp
          -DWERROR=$<$<BOOL:${CMAKE_COMPILE_WARNING_AS_ERROR}>:-Werror> -P ${CMAKE_CURRENT_SOURCE_DIR}/agent/build.cmake)
add_library(jms_agent STATIC agent_jar.cpp)
target_include_directories(jms_agent PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(jms_agent PRIVATE -Wno-overlength-strings)

add_library_of_folders(adapter_jms .)
target_link_libraries(adapter_jms PUBLIC bridge_adapter
                                  PRIVATE jms_agent net Boost::headers OpenSSL::Crypto PkgConfig::pugixml)
