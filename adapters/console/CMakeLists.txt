add_library(console STATIC console.cpp)
target_link_libraries(console PUBLIC adapter_http)
