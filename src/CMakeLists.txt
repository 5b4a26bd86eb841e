add_subdirectory(base)

if(TACET_FABRIC)
endif()

if(TACET_JOBS)
  add_subdirectory(proc)
  add_subdirectory(cpuview)
  add_subdirectory(supervise)
endif()

add_subdirectory(cmd)
