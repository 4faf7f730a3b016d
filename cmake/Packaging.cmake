include(${CMAKE_CURRENT_LIST_DIR}/StatusPage.cmake)
