# Compiler settings, and the functions that declare every library, program and unit test.

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
# Assertions stay on in every build.
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")

if(TACET_STRICT)
  add_compile_options(-Wall -Wextra -Wconversion -Wshadow -Werror)
endif()
add_compile_definitions(_GNU_SOURCE TACET_VERSION="${PROJECT_VERSION}"
  GLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_68 GLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_68)
add_link_options(LINKER:--as-needed)
include_directories(${PROJECT_SOURCE_DIR}/src)
if(TACET_SANITIZE)
  add_compile_options(-fsanitize=${TACET_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TACET_SANITIZE})
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET GLOBAL glib-2.0>=2.68)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)

# tacet_library(NAME [LIBRARY...]): every C file of this folder, as the static library tacet_NAME.
function(tacet_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_library(tacet_${name} STATIC ${sources})
  target_link_libraries(tacet_${name} PUBLIC ${ARGN})
endfunction()

# tacet_program(NAME SOURCE [LIBRARY...]): a program for users, in bin/.
function(tacet_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endfunction()

# tacet_helper(NAME SOURCE [LIBRARY...]): a program for tests and benchmarks, in helpers/.
function(tacet_helper name source)
  tacet_program(${name} "${source}" ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/helpers)
endfunction()

# tacet_unit_tests(FOLDER [LIBRARY...]): a cmocka program FOLDER_NAME for each FOLDER/test_NAME.c.
function(tacet_unit_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/test_*.c)
  foreach(source ${sources})
    get_filename_component(stem ${source} NAME_WE)
    string(REPLACE test_ ${folder}_ name ${stem})
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE PkgConfig::CMOCKA ${ARGN})
    add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77)
  endforeach()
endfunction()

# tacet_threaded(TEST...): these unit tests start threads, so they run under TSan too.
add_custom_target(threaded)
function(tacet_threaded)
  set_tests_properties(${ARGN} PROPERTIES LABELS threaded)
  add_dependencies(threaded ${ARGN})
endfunction()
