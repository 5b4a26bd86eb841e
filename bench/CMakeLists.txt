# Programs that only the benchmarks use.

# Concurrency Kit's stack is safe against ABA only with x86-64's double-width compare-and-swap.
if(TACET_JOBS AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  pkg_check_modules(POOL_PEERS REQUIRED IMPORTED_TARGET ompi-c ck)
  tacet_helper(pool-race pool_race.c tacet_base PkgConfig::POOL_PEERS open-pal)
  target_compile_options(pool-race PRIVATE -mcx16)
endif()

if(TACET_FABRIC)
  tacet_helper(sa-in-process sa_in_process.c tacet_trial)
  tacet_helper(path-client path_client.c PkgConfig::GLIB PkgConfig::UMAD)
  target_include_directories(sa-in-process PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  tacet_helper(joins joins.c tacet_trial)
  target_include_directories(joins PRIVATE ${PROJECT_SOURCE_DIR}/tests)
endif()
