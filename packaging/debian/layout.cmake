# Run by cpack on the staged files: moves some to where Debian keeps them.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()

set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)
file(COPY ${share}/kubefront/kubefront.yaml DESTINATION ${CPACK_TEMPORARY_DIRECTORY}/etc/kubefront)
file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
execute_process(COMMAND gzip -9n ${share}/man/man1/kubefront.1 COMMAND_ERROR_IS_FATAL ANY)
# Whatever the builder's umask, the service's user must be able to read all this.
execute_process(COMMAND chmod -R u=rwX,go=rX ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
