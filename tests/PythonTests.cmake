# tests/FOLDER/test_NAME.py becomes the test FOLDER.NAME, labelled FOLDER.
set(KUBEFRONT_PYTHON /usr/bin/python3 CACHE FILEPATH "The Python that has Debian's modules")

file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
foreach(file IN LISTS files)
  string(REGEX REPLACE "/test_(.*)\\.py" ".\\1" name ${file})
  get_filename_component(labels ${file} DIRECTORY)
  set(wrapper)
  file(STRINGS ${file} namespaces REGEX "import.*netns|netns.*import")
  if(namespaces)
    set(wrapper ${PROJECT_SOURCE_DIR}/scripts/with-namespaces)
    list(APPEND labels namespaces)
  endif()
  add_test(NAME ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
           COMMAND ${CMAKE_COMMAND} -E env KUBEFRONT=$<TARGET_FILE:kubefront>
                   ${wrapper} ${KUBEFRONT_PYTHON} -B -m pytest ${file})
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" TIMEOUT 900)
endforeach()
