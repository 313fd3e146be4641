# Writes OUTPUT, a C++ file that holds the agent's jar. The jar has the package topicbridge.agent.jms twice: as it
# is written, for javax.jms, and renamed for jakarta.jms, which has all the methods of JMS 1.1.
function(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY agent COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REMOVE_RECURSE agent)
file(WRITE agent/rules "rule javax.jms.** jakarta.jms.@1\nrule topicbridge.agent.jms.** topicbridge.agent.jakarta.@1\n")
run(${JAVAC} --release 8 -encoding UTF-8 -Xlint:all,-options,-path ${WERROR} -cp ${JMS_API} -d classes ${SOURCES})
run(${JAR} cfM javax.jar -C classes topicbridge/agent/jms)
run(${JAVA} -jar ${JARJAR} process rules javax.jar jakarta.jar)
run(${CMAKE_COMMAND} -E chdir classes ${JAR} xf ../jakarta.jar topicbridge/agent/jakarta)
run(${JAR} cfM agent.jar -C classes topicbridge)

file(READ agent/agent.jar digits HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${digits}")
file(WRITE "${OUTPUT}" "#include \"adapters/jms/agent_jar.h\"

std::string_view topicbridge::jms::agentJar() {
  using namespace std::string_view_literals;
  return \"${escaped}\"sv;
}
")
