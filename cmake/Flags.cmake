# Hardening, profile-guided and link-time optimisation, and sanitizers.

include(CheckCXXCompilerFlag)
include(CheckIPOSupported)

# What Debian's `hardening=+all` turns on, whatever flags a packager adds.
add_compile_options(-fPIE -fno-plt)
add_link_options(-pie)
add_compile_definitions($<$<CONFIG:Debug>:_GLIBCXX_ASSERTIONS>)
add_compile_options(-fstack-protector-strong -fstack-clash-protection -Wformat -Werror=format-security)
add_compile_options("$<$<CONFIG:Release>:-U_FORTIFY_SOURCE;-D_FORTIFY_SOURCE=2>")
add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack,--as-needed)
foreach(flag -fcf-protection -mbranch-protection=standard)  # x86, and Arm.
  string(MAKE_C_IDENTIFIER "HAS${flag}" known)
  check_cxx_compiler_flag("-Werror ${flag}" ${known})
  if(${known})
    add_compile_options(${flag})
  endif()
endforeach()

if(OUTGATE_PROFILE STREQUAL "generate")
  add_compile_options(-fprofile-generate)
  add_link_options(-fprofile-generate)
elseif(OUTGATE_PROFILE STREQUAL "use")
  # What the training never ran is optimised as usual, and not for size.
  add_compile_options(-fprofile-use -fprofile-partial-training -fprofile-correction -Wno-missing-profile)
endif()

if(OUTGATE_LTO AND CMAKE_BUILD_TYPE STREQUAL "Release")
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
endif()

if(OUTGATE_SANITIZE)
  add_compile_definitions(OUTGATE_SANITIZED)
  add_compile_options(-fsanitize=${OUTGATE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_options($<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)  # Clang 14 cannot apply it to coroutines.
  add_link_options(-fsanitize=${OUTGATE_SANITIZE})
endif()
