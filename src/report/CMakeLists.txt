tacet_library(report tacet_plan PkgConfig::JANSSON m)
