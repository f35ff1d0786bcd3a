# Every library comes from the distribution, so that its security updates reach users.

find_package(Boost 1.81 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL 3.0 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(yaml-cpp REQUIRED)
pkg_check_modules(cares REQUIRED IMPORTED_TARGET libcares)
pkg_check_modules(idn2 REQUIRED IMPORTED_TARGET libidn2)
pkg_check_modules(mnl REQUIRED IMPORTED_TARGET libmnl)
pkg_check_modules(nftables REQUIRED IMPORTED_TARGET libnftables)
pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET libnghttp2)
pkg_check_modules(nss REQUIRED nss)  # Only its headers: the library is loaded at run time, if it is there.
pkg_check_modules(psl REQUIRED IMPORTED_TARGET libpsl)
pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)

# Debian 12 has llhttp only as the C sources of version 8.1, whose strict mode is off by default.
pkg_check_modules(llhttp QUIET IMPORTED_TARGET libllhttp>=9)
if(llhttp_FOUND)
  add_library(outgate_llhttp INTERFACE)
  target_link_libraries(outgate_llhttp INTERFACE PkgConfig::llhttp)
else()
  find_path(LLHTTP_SOURCES llhttp.c PATHS /usr/share/llhttp REQUIRED)
  find_path(LLHTTP_HEADERS llhttp.h PATHS /usr/share/include/llhttp REQUIRED)
  add_library(outgate_llhttp STATIC ${LLHTTP_SOURCES}/llhttp.c ${LLHTTP_SOURCES}/api.c ${LLHTTP_SOURCES}/http.c)
  target_include_directories(outgate_llhttp SYSTEM PUBLIC ${LLHTTP_HEADERS})
  target_compile_definitions(outgate_llhttp PRIVATE LLHTTP_STRICT_MODE=1)
endif()
