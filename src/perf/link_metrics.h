/* The metrics of ports and links, a few hundred lines at a time. */
#pragma once

#include "perf/links.h"

/* Appends the piece with this number, from 0. Returns whether more follow. */
bool link_metrics_write(GString *text, FabricView *view, size_t piece);
