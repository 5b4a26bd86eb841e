/* Grid Engine's commands. Each takes the words after its name, and returns its exit status. With
 * json, one that reports prints JSON instead. */
#pragma once

#include <stdbool.h>

typedef int QCommand(char **words, bool json);

QCommand qsub_main, qalter_main, qstat_main, qacct_main, qdel_main, qhold_main, qrls_main,
    qmod_main, qconf_main, qhost_main;
/* tacet queue status|stop */
QCommand queue_main;
