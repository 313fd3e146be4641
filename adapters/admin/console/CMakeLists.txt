set(web ${CMAKE_CURRENT_SOURCE_DIR}/web)
file(GLOB names CONFIGURE_DEPENDS RELATIVE ${web} web/*.css web/*.html web/*.js web/*.svg)
list(TRANSFORM names PREPEND ${web}/ OUTPUT_VARIABLE paths)
add_custom_command(OUTPUT web_files.cpp DEPENDS embed.cmake ${paths} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${web} "-DFILES=${names}" -DOUTPUT=web_files.cpp
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)

add_library(console STATIC console.cpp explanation.cpp live_outcome.cpp topic_listing.cpp web_files.cpp)
target_link_libraries(console PUBLIC adapter_http PRIVATE Boost::json)
