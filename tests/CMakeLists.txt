pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET GLOBAL cmocka)
include_directories(${CMAKE_CURRENT_SOURCE_DIR})

add_subdirectory(unit)
if(TACET_JOBS)
  add_subdirectory(jobs)
endif()
