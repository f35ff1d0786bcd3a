cmake_minimum_required(VERSION 3.22)
project(outgate VERSION 0.1.0 DESCRIPTION "identity-aware egress proxy and DNS filter for sandboxes" LANGUAGES C CXX)

option(OUTGATE_TESTS "Build the unit tests" OFF)
option(OUTGATE_LTO "Optimise a release build across files" ON)
set(OUTGATE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_FLAGS_RELEASE "-O3")
set(CMAKE_CXX_FLAGS_DEBUG "-g1")

include(cmake/Flags.cmake)
include(cmake/Dependencies.cmake)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
include_directories(${PROJECT_SOURCE_DIR})

# One library per folder. Each may use only the folders before it; `./dev lint` checks that.
function(outgate_library folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(outgate_${folder} STATIC ${sources})
  target_link_libraries(outgate_${folder} PUBLIC ${ARGN})
  if(folder STREQUAL "base")
    target_precompile_headers(outgate_base PRIVATE cmake/precompiled.hpp)
  else()
    target_precompile_headers(outgate_${folder} REUSE_FROM outgate_base)
  endif()
endfunction()

outgate_library(base fmt::fmt OpenSSL::Crypto)
target_link_libraries(outgate_base INTERFACE $<LINK_ONLY:Boost::json> ${simdjson_LINK_LIBRARIES})
outgate_library(policy outgate_base yaml-cpp EXPAT::EXPAT PkgConfig::psl PkgConfig::idn2 ${re2_LINK_LIBRARIES}
  ${toml_LINK_LIBRARIES})
set_source_files_properties(policy/packages/lockfile_toml.cpp PROPERTIES COMPILE_OPTIONS "${toml_CFLAGS}")
outgate_library(certs outgate_base ${CMAKE_DL_LIBS})
target_include_directories(outgate_certs SYSTEM PRIVATE ${nss_INCLUDE_DIRS})
outgate_library(audit outgate_base ZLIB::ZLIB)
outgate_library(report outgate_policy outgate_audit)
outgate_library(session outgate_policy outgate_audit)
outgate_library(net outgate_certs OpenSSL::SSL Boost::headers)
outgate_library(http outgate_net outgate_llhttp PkgConfig::nghttp2 PkgConfig::zstd ZLIB::ZLIB)
outgate_library(dns outgate_session outgate_net PkgConfig::cares)
outgate_library(identity outgate_session outgate_net)
outgate_library(proxy outgate_dns outgate_identity outgate_http)
outgate_library(sandbox outgate_net PkgConfig::nftables PkgConfig::mnl PkgConfig::seccomp)
outgate_library(files outgate_sandbox outgate_identity)
outgate_library(service outgate_proxy outgate_sandbox PkgConfig::prometheus)
outgate_library(cli outgate_service outgate_files outgate_report CLI11::CLI11 ${ncurses_LINK_LIBRARIES})
# Parsing the command line is never hot, and optimising CLI11 is the slowest step of a build.
set_source_files_properties(cli/dispatch.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -O1
  COMPILE_DEFINITIONS OUTGATE_VERSION="${PROJECT_VERSION}")

# The HTML report's style and script are built in.
file(READ report/page.css PAGE_STYLE)
file(READ report/page.js PAGE_SCRIPT)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page.css report/page.js)
configure_file(report/page_assets.hpp.in generated/page_assets.hpp @ONLY)
target_include_directories(outgate_report SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)

# So is the catalog.
file(GLOB_RECURSE catalog CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} catalog/*.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${catalog})
foreach(file ${catalog})
  file(READ ${file} text)
  string(REGEX REPLACE "^catalog/(.*)\\.yaml$" "\\1" name ${file})
  string(APPEND CATALOG_FILES "{\"${name}\", R\"asset(${text})asset\"},\n")
endforeach()
configure_file(policy/catalog/catalog_files.hpp.in generated/catalog_files.hpp @ONLY)
target_include_directories(outgate_policy SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)

add_executable(outgate cli/main.cpp)
target_link_libraries(outgate PRIVATE outgate_cli)

include(cmake/Install.cmake)

if(OUTGATE_TESTS)
  add_subdirectory(tests)
endif()
