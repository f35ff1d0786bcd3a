find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS */*_test.cpp)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE outgate_service GTest::gmock GTest::gtest_main rapidcheck)
target_precompile_headers(unit_tests PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled.hpp <gmock/gmock.h>)
