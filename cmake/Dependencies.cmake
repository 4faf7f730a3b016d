# scripts/install-deps installs all of these.
find_package(Threads REQUIRED)
find_package(OpenSSL 3.0 REQUIRED)
find_package(fmt REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Boost 1.81 REQUIRED)
find_path(DTL_INCLUDE_DIR dtl/dtl.hpp REQUIRED)
include_directories(SYSTEM ${DTL_INCLUDE_DIR})
find_package(PkgConfig REQUIRED)
pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET libnghttp2)
pkg_check_modules(libevent REQUIRED IMPORTED_TARGET libevent_core)

# Later releases of nghttp2, and Debian's, have flood limits that would strike before ours.
include(CheckCXXSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::nghttp2)
check_cxx_symbol_exists(nghttp2_option_set_max_continuations nghttp2/nghttp2.h
                        KUBEFRONT_NGHTTP2_LIMITS_CONTINUATIONS)
check_cxx_symbol_exists(nghttp2_option_set_stream_reset_rate_limit nghttp2/nghttp2.h
                        KUBEFRONT_NGHTTP2_LIMITS_RESETS)
unset(CMAKE_REQUIRED_LIBRARIES)
foreach(feature KUBEFRONT_NGHTTP2_LIMITS_CONTINUATIONS KUBEFRONT_NGHTTP2_LIMITS_RESETS)
  if(${feature})
    set_property(SOURCE proxy/http/h2_session.cc APPEND PROPERTY COMPILE_DEFINITIONS ${feature})
  endif()
endforeach()
