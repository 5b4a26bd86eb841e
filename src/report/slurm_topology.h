#pragma once

#include "report/output.h"

/* A Plan's fabric as Slurm's topology.conf, for the plug-in topology/tree. A host's name is the
 * first word of its adapter's description. */
Writer slurm_topology_write;
