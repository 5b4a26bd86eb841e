/* Discovery's requests to devices that it knows. */
#pragma once

#include "sm/discovery.h"

/* Checks a switch that needs it, and goes on to its children. */
void reading_visit(Discovery *discovery, Device *device);
void reading_port(Discovery *discovery, DevicePort *port);
void reading_description(Discovery *discovery, DevicePort *port);

/* Whether the switch has failed so often that this discovery leaves it out. */
bool reading_gave_up_on(const Discovery *discovery, const Device *device);
