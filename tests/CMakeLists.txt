find_package(GTest 1.12 CONFIG REQUIRED)

# Unit tests mirror the source tree: tests/FOLDER/*.cc becomes the program NAME_test.
get_property(folders GLOBAL PROPERTY KUBEFRONT_FOLDERS)
foreach(folder IN LISTS folders)
  get_filename_component(name ${folder} NAME)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.cc)
  if(sources)
    add_executable(${name}_test ${sources})
    target_link_libraries(${name}_test PRIVATE kubefront_${name} GTest::gtest_main)
    target_compile_definitions(${name}_test PRIVATE KUBEFRONT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    add_test(NAME unit.${name} COMMAND ${name}_test)
    set_tests_properties(unit.${name} PROPERTIES LABELS unit TIMEOUT 300)
  endif()
endforeach()

# These are loaded into the release binary, so they must not need a sanitizer's runtime.
foreach(source costs/call_counter.cc protocol/slow_disk.cc protocol/skewed_clock.cc)
  get_filename_component(name ${source} NAME_WE)
  add_library(${name} MODULE ${source})
  target_compile_options(${name} PRIVATE -fno-sanitize=all -U_FORTIFY_SOURCE)
  target_link_options(${name} PRIVATE -fno-sanitize=all)
endforeach()

include(fuzz/Fuzz.cmake)
include(PythonTests.cmake)
