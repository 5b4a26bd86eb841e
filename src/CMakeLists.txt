add_subdirectory(base)

if(TACET_FABRIC)
endif()

if(TACET_JOBS)
endif()

add_subdirectory(cmd)
