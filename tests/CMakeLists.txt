file(GLOB sources CONFIGURE_DEPENDS fuzz/*_targets.cpp)
add_library(fuzz_targets OBJECT ${sources})
target_link_libraries(fuzz_targets PUBLIC outgate_service outgate_report)
target_compile_definitions(fuzz_targets PRIVATE OUTGATE_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

# Only Clang has libFuzzer, so `./dev fuzz` asks for this by name.
add_executable(fuzzer EXCLUDE_FROM_ALL fuzz/main.cpp)
target_link_libraries(fuzzer PRIVATE fuzz_targets)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)

find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE fuzz_targets GTest::gmock GTest::gtest_main rapidcheck)
target_precompile_headers(unit_tests PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled.hpp <gmock/gmock.h>)
