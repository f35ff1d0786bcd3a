# What `cmake --install` puts in place, and the Debian package of the same files.

include(GNUInstallDirs)
install(TARGETS outgate)

# The manual page and the completions come from the binary's own grammar.
function(install_generated form name folder)
  set(file ${PROJECT_BINARY_DIR}/generated/${name})
  add_custom_command(TARGET outgate POST_BUILD COMMAND outgate generate ${form} > ${file} BYPRODUCTS ${file} VERBATIM)
  install(FILES ${file} DESTINATION ${folder})
endfunction()
if(NOT CMAKE_CROSSCOMPILING AND NOT OUTGATE_SANITIZE)
  install_generated(man outgate.1 ${CMAKE_INSTALL_MANDIR}/man1)
  install_generated(bash outgate ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install_generated(zsh _outgate ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
  install_generated(fish outgate.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
endif()

install(FILES docs/policy.schema.json docs/audit.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/outgate)
install(FILES README.md SECURITY.md LICENSE TYPE DOC)
install(DIRECTORY deploy/kustomize DESTINATION ${CMAKE_INSTALL_DOCDIR}/deploy)
install(DIRECTORY catalog docs examples TYPE DOC)
install(FILES deploy/Containerfile deploy/alerts.yaml deploy/ci-job.sh deploy/pod.yaml deploy/syslog-ng.conf DESTINATION ${CMAKE_INSTALL_DOCDIR}/deploy)

# These name the binary by its path, which is known only when it is installed.
function(install_naming_binary name folder)
  install(CODE "
    file(READ [[${PROJECT_SOURCE_DIR}/deploy/${name}]] text)
    string(REPLACE /usr/bin/outgate \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_BINDIR}/outgate\" text \"\${text}\")
    file(WRITE [[${PROJECT_BINARY_DIR}/generated/${name}]] \"\${text}\")")
  install(FILES ${PROJECT_BINARY_DIR}/generated/${name} DESTINATION ${folder})
endfunction()
install_naming_binary(outgate.service lib/systemd/system)
install_naming_binary(apparmor-profile ${CMAKE_INSTALL_DATADIR}/outgate)
install_naming_binary(oci-hook.json ${CMAKE_INSTALL_DATADIR}/outgate)

set(CPACK_PACKAGE_CONTACT "The Outgate maintainers" CACHE STRING "The package's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION "Outgate runs a command in a network namespace with no way out but Outgate.
It judges every attempt by host, path, method and account, and records it
before anything leaves.")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/cmake/DebianFiles.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, publicsuffix")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bubblewrap, libnss3")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/deploy/debian/postinst ${PROJECT_SOURCE_DIR}/deploy/debian/postrm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
