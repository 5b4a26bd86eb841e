tacet_unit_tests(base tacet_base)
tacet_threaded(base_pool)

if(TACET_FABRIC)
  tacet_unit_tests(model tacet_trial)
endif()

if(TACET_JOBS)
  tacet_unit_tests(stacks tacet_stacks)
  tacet_unit_tests(proc tacet_proc)
  tacet_unit_tests(cpuview tacet_cpuview)
  tacet_unit_tests(supervise tacet_supervise)
endif()
