cmake_minimum_required(VERSION 3.25)
project(topicbridge VERSION 0.1.0 LANGUAGES CXX)

option(TOPICBRIDGE_TESTS "Build the tests" OFF)
option(TOPICBRIDGE_UNITY "Compile several files at a time" ON)
set(TOPICBRIDGE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# A newer compiler's warning must not stop a user's build. .ci/run sets this variable.
if("$ENV{TOPICBRIDGE_WERROR}" STREQUAL "1")
  set(CMAKE_COMPILE_WARNING_AS_ERROR ON)
endif()

find_program(CCACHE ccache)
if(CCACHE)
  # With relative paths, every checkout on a machine shares the cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers -fstack-protector-strong)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 sees overlaps in std::string that are not there (GCC bug 105329).
  add_compile_options(-Wno-restrict)
endif()

# Most of a file's time goes on its headers, so this builds much faster; in return, private names must differ
# within a target. The prefix map keeps the checkout's path out of the compiler cache.
if(TOPICBRIDGE_UNITY)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 10)
  # One file's names would shadow another's. scripts/lint checks for shadows.
  add_compile_options(-Wno-shadow -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=
                      $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()
# GCC clears and copies small structs with instructions that take tens of cycles to start. The C library's own
# functions are faster. The linter's build is left out, since clang does not know the flag.
if(TOPICBRIDGE_UNITY AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(message_path_options $<$<CONFIG:Release>:-mstringop-strategy=libcall>)
endif()
if(TOPICBRIDGE_SANITIZE)
  add_compile_options(-fsanitize=${TOPICBRIDGE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${TOPICBRIDGE_SANITIZE})
endif()

set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json url)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(spdlog REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_path(UTFCPP_INCLUDE utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
find_library(PAHO_CPP paho-mqttpp3 REQUIRED)
find_library(PAHO_C paho-mqtt3as REQUIRED)
find_library(PROTON NAMES qpid-proton-core qpid-proton REQUIRED)
pkg_check_modules(pugixml REQUIRED IMPORTED_TARGET pugixml)
pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp)

# Makes a library of every source file in the folders that follow its name.
function(add_library_of_folders name)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${name} STATIC ${sources})
endfunction()

# Dependencies point one way: cli -> adapters -> bridge -> mappings.
add_subdirectory(mappings)
add_subdirectory(bridge)
add_subdirectory(adapters)
add_subdirectory(cli)
add_subdirectory(packaging)

# The manual puts the build folder on the PATH, and uses this script beside the program.
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/scripts/local-broker ${PROJECT_BINARY_DIR}/local-broker SYMBOLIC)

if(TOPICBRIDGE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
