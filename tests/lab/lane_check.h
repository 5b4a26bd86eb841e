/* Credit loops on the virtual lanes that the switches' SL-to-VL tables really give. */
#pragma once

#include "lab/read_back.h"

/* For all traffic on SL 0, or else on the SL that the subnet administrator gives each path. */
bool lanes_have_credit_loop(const Seen *seen, bool asks_for_sl);
