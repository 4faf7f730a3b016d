# Compiles the files of the live page into the program: page.js becomes page::page_js.
file(GLOB page_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/proxy/admin/page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})

set(page_constants "")
foreach(path IN LISTS page_files)
  get_filename_component(name ${path} NAME)
  string(MAKE_C_IDENTIFIER ${name} name)
  file(READ ${path} content)
  string(APPEND page_constants
         "inline constexpr std::string_view ${name} = R\"embedded(${content})embedded\";\n")
endforeach()

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/status_page.h @ONLY CONTENT [[
#pragma once

#include <string_view>

// NOLINTBEGIN
namespace kubefront::admin::page {
@page_constants@}
// NOLINTEND
]])
