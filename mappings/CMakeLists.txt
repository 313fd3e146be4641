add_library_of_folders(mappings text topic selector shape model lint read)
target_include_directories(mappings PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(mappings PUBLIC fmt::fmt PRIVATE Boost::url PkgConfig::yaml)
target_include_directories(mappings SYSTEM PRIVATE ${UTFCPP_INCLUDE})

add_subdirectory(import)
