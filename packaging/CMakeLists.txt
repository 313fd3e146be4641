include(GNUInstallDirs)

set(config ${PROJECT_SOURCE_DIR}/config)
set(share ${CMAKE_INSTALL_DATADIR}/topicbridge)

install(TARGETS topicbridge)
install(FILES ${config}/topicbridge.sysusers DESTINATION lib/sysusers.d RENAME topicbridge.conf)
install(FILES ${config}/topicbridge.schema.json ${config}/alerts.yaml ${config}/grafana-dashboard.json
        DESTINATION ${share} OPTIONAL)

# Laid out as in the source, so that the links between the pages hold.
install(FILES ../README.md ../CHANGELOG.md ../CONTRIBUTING.md TYPE DOC)
foreach(suite bench faults)
  install(FILES ../tests/${suite}/README.md DESTINATION ${CMAKE_INSTALL_DOCDIR}/tests/${suite})
endforeach()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)
install(DIRECTORY ${config} TYPE DOC
        FILES_MATCHING PATTERN *.yaml PATTERN *.mqsc PATTERN *.json PATTERN data EXCLUDE)

configure_file(install.cmake.in install.cmake @ONLY)
install(CODE "set(program \"$<TARGET_FILE:topicbridge>\")")
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/install.cmake)

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/debian/package.cmake)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "gateway between JMS, MQTT, Kafka and AMQP publish/subscribe domains")
include(CPack)
