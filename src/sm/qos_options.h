/* The types of the qos_ settings that are lists: text, checked as it is set. */
#pragma once

#include "base/option.h"

extern const OptionType option_lanes, option_arbitration;
