add_subdirectory(base)

if(TACET_FABRIC)
endif()

if(TACET_JOBS)
  add_subdirectory(proc)
endif()

add_subdirectory(cmd)
