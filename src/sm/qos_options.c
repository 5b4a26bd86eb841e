#include "sm/qos_options.h"

#include "policy/qos_tables.h"

static bool parse_lanes(const Option *option, const char *text, void *field, GError **error)
{
    QosTables unused;
    return (g_str_equal(text, "(null)") || qos_parse_lanes(text, unused.lane_of, error)) &&
           option_text.parse(option, text, field, error);
}

static bool parse_arbitration(const Option *option, const char *text, void *field, GError **error)
{
    QosTables unused;
    return (g_str_equal(text, "(null)") || qos_parse_arbitration(text, unused.low, error)) &&
           option_text.parse(option, text, field, error);
}

static char *format(const Option *option, const void *field)
{
    return option_text.format(option, field);
}

const OptionType option_lanes = {parse_lanes, format, true};
const OptionType option_arbitration = {parse_arbitration, format, true};
