/* Topology files: what ibnetdiscover prints, with -p too, and the shorter form that ibsim takes. */
#pragma once

#include "fabric/snapshot.h"

enum { TOPOLOGY_FILE_MAX_BYTES = 256 << 20 };

/* The caller owns the result; NULL means *error names the file, the line and the cause. */
Snapshot *topology_file_read(const char *path, GError **error);
