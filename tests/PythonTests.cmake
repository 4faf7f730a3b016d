# tests/FOLDER/test_NAME.py becomes the test FOLDER.NAME, labelled FOLDER.
set(KUBEFRONT_PYTHON /usr/bin/python3 CACHE FILEPATH "The Python that has Debian's modules")
# These, and the files that need a second build, are labelled slow.
set(long_tests e2e.ca_rotation e2e.controllers e2e.demo e2e.pods_listing e2e.pods_move
               e2e.renewal e2e.virtual_address differential.short protocol.peers_random soak_test.one_minute)

file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
list(FILTER files EXCLUDE REGEX "^(cluster|release)/")  # these have scripts of their own
foreach(file IN LISTS files)
  string(REGEX REPLACE "/test_(.*)\\.py" ".\\1" name ${file})
  get_filename_component(labels ${file} DIRECTORY)
  set(wrapper)
  file(STRINGS ${file} namespaces REGEX "support.*(netns|keepalived)")
  if(namespaces)
    set(wrapper ${PROJECT_SOURCE_DIR}/scripts/with-namespaces)
    list(APPEND labels namespaces)
  endif()
  file(STRINGS ${file} other_builds REGEX "KUBEFRONT_(RELEASE|TSAN)|import packages")
  if(other_builds OR name IN_LIST long_tests)
    list(APPEND labels slow)
  endif()
  add_test(NAME ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
           COMMAND ${CMAKE_COMMAND} -E env KUBEFRONT=$<TARGET_FILE:kubefront>
                   ${wrapper} ${KUBEFRONT_PYTHON} -B -m pytest ${file})
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" TIMEOUT 900)
endforeach()
