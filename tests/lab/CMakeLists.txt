# These watch the product from outside, on other people's libraries, so they are never sanitized.
add_compile_options(-fno-sanitize=all)
add_link_options(-fno-sanitize=all)

tacet_helper(check-routes "check_routes.c;lane_check.c;read_back.c" PkgConfig::GLIB ibnetdisc ibmad)
tacet_helper(ask-sa ask_sa.c PkgConfig::GLIB PkgConfig::UMAD)

add_library(count-requests SHARED count_requests.c)
target_link_libraries(count-requests PRIVATE PkgConfig::UMAD ${CMAKE_DL_LIBS})
set_target_properties(count-requests PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/helpers)

add_dependencies(threaded tacet tacet-sm tacet-fabric tacet-route check-routes count-requests)
