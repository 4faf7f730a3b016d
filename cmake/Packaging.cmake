# What `cmake --install` puts beside the program, all below the prefix, and the packages that
# `cpack` makes of it.
set(KUBEFRONT_INVENTORY "" CACHE PATH
    "For a binary with its libraries inside: the folder with their notices and bill of materials")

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
install(FILES packaging/kubefront.service packaging/kubefront@.service
              packaging/kubefront-router.service packaging/kubefront-keepalived.service
              packaging/kubefront-sign.service packaging/kubefront-sign.timer
        DESTINATION lib/systemd/system)
install(FILES packaging/kubefront.sysusers RENAME kubefront.conf DESTINATION lib/sysusers.d)
install(FILES packaging/kubefront.yaml DESTINATION ${CMAKE_INSTALL_DATADIR}/kubefront)
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} USE_SOURCE_PERMISSIONS)
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)
if(KUBEFRONT_INVENTORY)
  install(DIRECTORY ${KUBEFRONT_INVENTORY}/ DESTINATION ${CMAKE_INSTALL_DOCDIR})
endif()

set(CPACK_GENERATOR DEB TGZ)  # a release adds RPM
set(CPACK_PACKAGE_FILE_NAME kubefront-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The kubefront maintainers" CACHE STRING "Who maintains the packages")
set(CPACK_PACKAGE_DESCRIPTION
"Balances each request over the apiservers of a cluster, keeps every client's
identity, and moves reads and watches when an apiserver fails.")
set(CPACK_PACKAGE_RELOCATABLE OFF)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/packaging/layout.cmake)
set(scripts ${PROJECT_SOURCE_DIR}/packaging/scripts)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_DEPENDS passwd)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "curl, keepalived, nftables")  # for a virtual address
if(KUBEFRONT_INVENTORY)
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libc6 (>= 2.28)")
else()
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${scripts}/postinst ${scripts}/prerm ${scripts}/postrm)

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_RPM_PACKAGE_VENDOR ${CPACK_PACKAGE_CONTACT})
# Files, since distributions name their packages differently.
set(CPACK_RPM_PACKAGE_REQUIRES_POST "/usr/bin/install, /usr/sbin/useradd")
set(CPACK_RPM_POST_INSTALL_SCRIPT_FILE ${scripts}/postinst)
set(CPACK_RPM_PRE_UNINSTALL_SCRIPT_FILE ${scripts}/prerm)
set(CPACK_RPM_POST_UNINSTALL_SCRIPT_FILE ${scripts}/postrm)
# rpm refuses a package that claims another's folder with different permissions.
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
    lib/systemd lib/systemd/system lib/sysusers.d share/man share/man/man1 share/zsh
    share/zsh/site-functions share/bash-completion share/bash-completion/completions)
list(TRANSFORM CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION PREPEND /usr/)
# The binary is final, and may be for another processor than rpm's tools.
set(CPACK_RPM_SPEC_MORE_DEFINE "%define __os_install_post %{nil}
%define _build_id_links none
%define _buildhost localhost")
include(CPack)
