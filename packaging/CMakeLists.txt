# What "cmake --install" puts under a prefix, in the components common, fabric and jobs. The
# programs find each other by relative paths, so lib/tacet mirrors the build folder, and bin has
# links into it.

set(home lib/tacet)
set(here ${CMAKE_CURRENT_BINARY_DIR})

function(install_link component target link)
  get_filename_component(folder ${link} DIRECTORY)
  file(MAKE_DIRECTORY ${here}/links/${folder})
  file(CREATE_LINK ${target} ${here}/links/${link} SYMBOLIC)
  install(FILES ${here}/links/${link} DESTINATION ${folder} COMPONENT ${component})
endfunction()

# install_commands(COMPONENT PROGRAM...): the programs that go on the user's PATH.
function(install_commands component)
  install(TARGETS ${ARGN} DESTINATION ${home}/bin COMPONENT ${component})
  foreach(name ${ARGN})
    install_link(${component} ../${home}/bin/${name} bin/${name})
  endforeach()
endfunction()

# The prefix may be chosen as late as "cmake --install --prefix", so files that name it are filled
# in then. Further arguments are lines of CMake that set other variables.
function(install_filled component source folder name)
  list(JOIN ARGN "\n" settings)
  install(CODE "${settings}
    get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}\" ABSOLUTE)
    configure_file(${source} ${here}/filled/${name} @ONLY)" COMPONENT ${component})
  install(FILES ${here}/filled/${name} DESTINATION ${folder} COMPONENT ${component})
endfunction()

function(install_unit component source name)
  install_filled(${component} ${CMAKE_CURRENT_SOURCE_DIR}/systemd/${source}.service.in
    lib/systemd/system ${name}.service ${ARGN})
endfunction()

# install_page(COMPONENT NAME.SECTION [PROGRAM...]): a man page, which quotes those programs' help.
find_program(SCDOC scdoc REQUIRED)
function(install_page component page)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/man/${page}.scd)
  add_custom_command(OUTPUT ${here}/${page} DEPENDS ${source} man/make-page ${ARGN}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/man/make-page ${source} ${here}/${page}
    WORKING_DIRECTORY ${PROJECT_BINARY_DIR})
  add_custom_target(page-${page} ALL DEPENDS ${here}/${page})
  string(REGEX MATCH "[0-9]$" section ${page})
  install_filled(${component} ${here}/${page} share/man/man${section} ${page})
endfunction()

set(completions share/bash-completion/completions)
install_commands(common tacet)
install_page(common tacet.1 tacet)
install(FILES tacet.bash DESTINATION ${completions} RENAME tacet COMPONENT common)
install(DIRECTORY ../docs/ ../examples DESTINATION share/doc/tacet COMPONENT common)

if(TACET_FABRIC)
  tacet_helper(describe-manager describe_manager.c tacet_service)
  install_commands(fabric tacet-sm)
  install(TARGETS tacet-fabric tacet-route DESTINATION ${home}/bin COMPONENT fabric)
  install_link(fabric tacet ${completions}/tacet-sm)
  install_page(fabric tacet-sm.8 tacet-sm describe-manager)
  install_page(fabric tacet-fabric.1 describe-manager)
  install_page(fabric tacet-route.1 tacet tacet-route)
  install_unit(fabric tacet-sm tacet-sm [[set(on_port "")]] [[set(run_folder tacet)]]
    [[set(port_flags "--log_file /var/log/tacet-sm.log")]])
  install_unit(fabric tacet-sm tacet-sm@ [[set(on_port " on port %i")]] [[set(run_folder tacet/%i)]]
    [[set(port_flags "--guid %i --log_file /var/log/tacet-sm.%i.log")]])
  install(FILES tacet-sm.logrotate DESTINATION etc/logrotate.d RENAME tacet-sm COMPONENT fabric)
endif()

if(TACET_JOBS)
  install_commands(jobs tacet-execd tacet-starter)
  install(TARGETS tacet-run tacet-stacks tacet-queue tacet-shepherd DESTINATION ${home}/bin
    COMPONENT jobs)
  install(TARGETS tacet-cpus DESTINATION ${home}/lib COMPONENT jobs)
  if(TACET_SLURM)
    install(TARGETS spank_tacet DESTINATION ${home}/lib COMPONENT jobs)
  endif()
  foreach(name ${TACET_Q_COMMANDS})
    install_link(jobs tacet-queue ${home}/bin/tacet-${name})
    install_link(jobs ../tacet-queue ${home}/bin/sge/${name})
  endforeach()
  install_link(jobs tacet ${completions}/tacet-execd)
  install_page(jobs tacet-run.1 tacet tacet-run)
  install_page(jobs tacet-stacks.1 tacet tacet-stacks)
  install_page(jobs tacet-queue.1 tacet tacet-queue)
  install_page(jobs tacet-execd.8 tacet-execd)
  install_page(jobs tacet-starter.8)
  install_unit(jobs tacet-execd tacet-execd)
  install_unit(jobs tacet-jobs tacet-jobs)
endif()
