add_subdirectory(base)

if(TACET_FABRIC)
endif()

if(TACET_JOBS)
  add_subdirectory(proc)
  add_subdirectory(cpuview)
  add_subdirectory(supervise)
  add_subdirectory(stacks)
endif()

add_subdirectory(cmd)
