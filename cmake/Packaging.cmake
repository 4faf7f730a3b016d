# What `cmake --install` puts beside the program, all below the prefix, and the two packages that
# `cpack` makes of it.

# The man page and the completions come from the table of commands, so they cannot go stale.
add_executable(kubefront_manual
  packaging/manual/completion.cc packaging/manual/main.cc packaging/manual/man_page.cc)
target_link_libraries(kubefront_manual PRIVATE kubefront_cli)
set(manual ${PROJECT_BINARY_DIR}/manual)
set(man_template ${PROJECT_SOURCE_DIR}/packaging/manual/kubefront.1.in)
set(manual_files ${manual}/kubefront.1 ${manual}/kubefront.bash ${manual}/_kubefront)
add_custom_command(OUTPUT ${manual_files} COMMAND kubefront_manual ${man_template} ${manual}
                   DEPENDS kubefront_manual ${man_template} VERBATIM)
add_custom_target(manual_files ALL DEPENDS ${manual_files})

install(FILES ${manual}/kubefront.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${manual}/kubefront.bash RENAME kubefront
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${manual}/_kubefront DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES packaging/kubefront.service DESTINATION lib/systemd/system)
install(FILES packaging/kubefront.sysusers RENAME kubefront.conf DESTINATION lib/sysusers.d)
install(FILES packaging/kubefront.yaml DESTINATION ${CMAKE_INSTALL_DATADIR}/kubefront)
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} USE_SOURCE_PERMISSIONS)
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_FILE_NAME kubefront-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The kubefront maintainers" CACHE STRING "Who maintains the packages")
set(CPACK_PACKAGE_DESCRIPTION
"Balances each request over the apiservers of a cluster, keeps every client's
identity, and moves reads and watches when an apiserver fails.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/packaging/debian/layout.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, procps")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${PROJECT_SOURCE_DIR}/packaging/debian/)
include(CPack)
