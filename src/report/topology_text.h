#pragma once

#include "report/output.h"

/* A Plan's fabric as ibnetdiscover prints it, held equipment included. The manager's node comes
 * first, which is where ibsim attaches its clients. */
Writer topology_text_write;
