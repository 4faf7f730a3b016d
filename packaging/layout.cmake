# Run by cpack on the staged files: puts them as distributions keep them.
set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)
if(CPACK_GENERATOR STREQUAL "DEB")
  file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
endif()
if(CPACK_GENERATOR MATCHES "DEB|RPM")
  execute_process(COMMAND gzip -9n ${share}/man/man1/kubefront.1 COMMAND_ERROR_IS_FATAL ANY)
endif()
# Whatever the builder's umask, the service's user must be able to read all this.
execute_process(COMMAND chmod -R u=rwX,go=rX ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
