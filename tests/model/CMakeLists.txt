pkg_check_modules(IBMAD REQUIRED IMPORTED_TARGET GLOBAL libibmad)
tacet_library(model tacet_base PkgConfig::IBMAD)

tacet_helper(model-fabric "server/main.c;server/connection.c;server/commands.c"
  tacet_model PkgConfig::JANSSON)

# Never sanitized, because it is preloaded into programs that are not.
add_library(model-umad SHARED standin/umad.c)
target_compile_options(model-umad PRIVATE -fno-sanitize=all)
target_link_options(model-umad PRIVATE -fno-sanitize=all)
target_link_libraries(model-umad PRIVATE ibumad Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(model-umad PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/helpers)
tacet_helper(model-umad-habits standin/habits.c ibumad PkgConfig::IBMAD)

add_library(tacet_trial STATIC trial/members.c trial/process.c trial/rivalry.c trial/schedule.c
  trial/shapes.c trial/subject.c)
target_link_libraries(tacet_trial PUBLIC tacet_model tacet_sm)
tacet_helper(model-trial trial/main.c tacet_trial)
