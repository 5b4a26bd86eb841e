tacet_library(sm tacet_sa tacet_control)
