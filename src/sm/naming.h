/* A device goes by its name in the node-name map, or else by its own description. */
#pragma once

#include "sm/subnet.h"

/* Once its description has been read. */
void naming_apply(Subnet *subnet, Device *device);
/* After the map has changed. The next sweep publishes the new names. */
void naming_apply_to_all(Subnet *subnet);
