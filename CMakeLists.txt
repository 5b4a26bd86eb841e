cmake_minimum_required(VERSION 3.20)
project(tacet VERSION 0.1.0 LANGUAGES C)

option(TACET_FABRIC "Build the subnet manager" ON)
option(TACET_JOBS "Build the job supervisor and the diagnoser" ON)
option(TACET_SLURM "With the job side, build the plug-in for Slurm" ON)
option(TACET_TESTS "Build the tests and the benchmarks' helpers" OFF)
set(TACET_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")

include(cmake/Tacet.cmake)

add_subdirectory(src)
if(TACET_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
