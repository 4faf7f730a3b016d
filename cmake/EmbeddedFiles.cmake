# Compiles text files into the program, as constants in generated/HEADER: page.js becomes page_js.
function(kubefront_embed header namespace)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(constants "")
  foreach(path IN LISTS ARGN)
    get_filename_component(name ${path} NAME)
    string(MAKE_C_IDENTIFIER ${name} name)
    file(READ ${path} content)
    string(APPEND constants
           "inline constexpr std::string_view ${name} = R\"embedded(${content})embedded\";\n")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${header} @ONLY CONTENT [[
#pragma once

#include <string_view>

// NOLINTBEGIN
namespace @namespace@ {
@constants@}
// NOLINTEND
]])
endfunction()

file(GLOB page_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/proxy/admin/page/*)
kubefront_embed(status_page.h kubefront::admin::page ${page_files})
kubefront_embed(setup_templates.h kubefront::setup::templates
                ${PROJECT_SOURCE_DIR}/packaging/kubefront.yaml
                ${PROJECT_SOURCE_DIR}/examples/keepalived/keepalived.conf)
