# The backend and the load client share no code with the proxy, so that its faults cannot hide.
add_library(bench_common STATIC tools/link.cc tools/payloads.cc tools/program.cc)
target_include_directories(bench_common PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(bench_common PUBLIC OpenSSL::SSL PkgConfig::nghttp2 PkgConfig::libevent fmt::fmt)

add_executable(bench_backend tools/api.cc tools/backend.cc)
add_executable(bench_fleet tools/go_hpack.cc tools/node.cc tools/fleet.cc)
target_link_libraries(bench_backend PRIVATE bench_common)
target_link_libraries(bench_fleet PRIVATE bench_common)
