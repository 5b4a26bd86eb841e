tacet_library(supervise tacet_cpuview PkgConfig::JANSSON)
