# Programs for tacet stacks to look at. They stand for users' programs, so no sanitizer gets in.
add_compile_options(-fno-sanitize=all -fomit-frame-pointer)
add_link_options(-fno-sanitize=all)

pkg_check_modules(OPEN_MPI REQUIRED IMPORTED_TARGET GLOBAL ompi-c)
tacet_helper(hung-mpi hung_mpi.c PkgConfig::OPEN_MPI)
tacet_helper(hung-threads hung_threads.c Threads::Threads m)
tacet_helper(bystander bystander.c Threads::Threads)
tacet_helper(has-tripwires "has_tripwires.c;${PROJECT_SOURCE_DIR}/src/stacks/tripwire.c")

add_library(broken-free-list MODULE broken_free_list.c)
set_target_properties(broken-free-list PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/helpers)
