# Programs to run as jobs. They are what is measured, so no sanitizer may change them.
foreach(name workload count_cpus)
  tacet_helper(${name} ${name}.c Threads::Threads)
  target_compile_options(${name} PRIVATE -fno-sanitize=all)
  target_link_options(${name} PRIVATE -fno-sanitize=all)
endforeach()

tacet_helper(fork_supervisor fork_supervisor.c tacet_supervise)
