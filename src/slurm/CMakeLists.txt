# Loaded into Slurm's programs, where none of its libraries' symbols may show.
add_library(spank_tacet MODULE spank.c)
target_link_libraries(spank_tacet PRIVATE tacet_supervise ${CMAKE_DL_LIBS})
target_link_options(spank_tacet PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
set_target_properties(spank_tacet PROPERTIES PREFIX ""
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set_target_properties(tacet_base tacet_proc tacet_cpuview tacet_supervise PROPERTIES
  POSITION_INDEPENDENT_CODE ON)
add_dependencies(spank_tacet tacet-stacks tacet-cpus)
