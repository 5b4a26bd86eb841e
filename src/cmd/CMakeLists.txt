tacet_program(tacet tacet.c)

if(TACET_FABRIC)
  tacet_program(tacet-sm tacet_sm.c tacet_sm)
  tacet_program(tacet-fabric tacet_fabric.c tacet_control)
endif()

if(TACET_JOBS)
  tacet_program(tacet-run tacet_run.c tacet_supervise)
  add_dependencies(tacet-run tacet-stacks tacet-cpus)
  tacet_program(tacet-stacks tacet_stacks.c tacet_stacks)
endif()
