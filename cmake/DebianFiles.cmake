# CPack runs this on the staged files, for what Debian wants otherwise than a plain install.
set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)
# A cross-build has no manual page, since that comes from running the binary.
if(EXISTS ${share}/man)
  execute_process(COMMAND gzip -9n ${share}/man/man1/outgate.1 COMMAND_ERROR_IS_FATAL ANY)
endif()
file(COPY ${CMAKE_CURRENT_LIST_DIR}/../deploy/debian/copyright DESTINATION ${share}/doc/outgate)

# The notices of the libraries that are compiled in.
foreach(package node-llhttp libcli11-dev)
  if(EXISTS /usr/share/doc/${package}/copyright)
    file(COPY_FILE /usr/share/doc/${package}/copyright ${share}/doc/outgate/copyright.${package})
  endif()
endforeach()
