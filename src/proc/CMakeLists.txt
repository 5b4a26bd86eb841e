tacet_library(proc tacet_base)
