tacet_program(tacet tacet.c)

if(TACET_FABRIC)
endif()

if(TACET_JOBS)
endif()
