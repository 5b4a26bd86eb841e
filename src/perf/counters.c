#include "perf/counters.h"

#include <string.h>

#include "base/quantity.h"

#define SHORTEST_RATE_INTERVAL MILLISECONDS(500)
#define STRIKE_TIME SECONDS(3600)
/* A tick lasts about as long as a word takes to send, so this is a tenth of the sending time. */
enum { WORD_BYTES = 4, BYTES_FOR_A_TICK_OF_WAITING = 10 * WORD_BYTES };

#define WIDE(index) BYTES(8 * (index), 8)
const CounterKind counter_kinds[N_COUNTERS] = {
    {"symbol_errors", "SymbolErrorCounter", BYTES(4, 2), WIDE(9), "Minor errors on a lane."},
    {"link_error_recoveries", "LinkErrorRecoveryCounter", BYTES(6, 1), WIDE(10),
     "Times that the link retrained and recovered."},
    {"link_downed", "LinkDownedCounter", BYTES(7, 1), WIDE(11),
     "Times that the link failed to recover and went down."},
    {"receive_errors", "PortRcvErrors", BYTES(8, 2), WIDE(12), "Damaged packets received."},
    {"receive_remote_physical_errors", "PortRcvRemotePhysicalErrors", BYTES(10, 2), WIDE(13),
     "Packets received that an earlier link had damaged."},
    {"receive_switch_relay_errors", "PortRcvSwitchRelayErrors", BYTES(12, 2), WIDE(14),
     "Packets received that the switch could not forward."},
    {"transmit_discards", "PortXmitDiscards", BYTES(14, 2), WIDE(15),
     "Packets dropped because the port was congested or down."},
    {"transmit_constraint_errors", "PortXmitConstraintErrors", BYTES(16, 1), WIDE(16),
     "Packets not sent because of their partition."},
    {"receive_constraint_errors", "PortRcvConstraintErrors", BYTES(17, 1), WIDE(17),
     "Packets refused because of their partition."},
    {"local_link_integrity_errors", "LocalLinkIntegrityErrors", BITS(19, 0, 4), WIDE(18),
     "Times that physical errors passed the port's threshold."},
    {"excessive_buffer_overrun_errors", "ExcessiveBufferOverrunErrors", BITS(19, 4, 4), WIDE(19),
     "Times that buffer overruns passed the port's threshold."},
    {"vl15_dropped", "VL15Dropped", BYTES(22, 2), WIDE(20), "Management packets dropped."},
    {"transmit_bytes", "PortXmitData", BYTES(24, 4), WIDE(1), "Data sent."},
    {"receive_bytes", "PortRcvData", BYTES(28, 4), WIDE(2), "Data received."},
    {"transmit_packets", "PortXmitPkts", BYTES(32, 4), WIDE(3), "Packets sent."},
    {"receive_packets", "PortRcvPkts", BYTES(36, 4), WIDE(4), "Packets received."},
    {"transmit_wait_ticks", "PortXmitWait", BYTES(40, 4), WIDE(21),
     "The device's ticks in which the port had data and could not send it."},
    {"transmit_multicast_packets", "PortMulticastXmitPkts", 0, WIDE(7), "Multicast packets sent."},
    {"receive_multicast_packets", "PortMulticastRcvPkts", 0, WIDE(8),
     "Multicast packets received."},
};

CounterOffer counter_offer(const uint8_t *info)
{
    const CounterSet traffic = COUNTER_BIT(COUNTER_WAIT) - COUNTER_BIT(COUNTER_SENT_BYTES);
    unsigned has = info ? get16(info, AGENT_CAPABILITIES) : 0;
    CounterSet wait = has & HAS_WAIT ? COUNTER_BIT(COUNTER_WAIT) : 0, extended = 0;
    if (has & (HAS_EXTENDED | HAS_EXTENDED_WITHOUT_CASTS))
        extended = traffic;
    if (has & HAS_EXTENDED)
        extended |= COUNTER_BIT(COUNTER_SENT_MULTICAST) | COUNTER_BIT(COUNTER_RECEIVED_MULTICAST);
    if (extended && get32(info, AGENT_CAPABILITIES_2) & HAS2_EXTENDED_ERRORS)
        extended |= ERROR_COUNTERS | wait;
    return (CounterOffer){(ERROR_COUNTERS | traffic | wait) & ~extended, extended,
                          extended && has & HAS_SUMS};
}

static bool is_filling(uint64_t value, Field field)
{
    return value > field_mask(field) / 2;
}

/* Counters stick when they are full and never wrap, so one that has fallen has been reset. */
CounterSet tally_absorb(PortTally *tally, const uint8_t *data, bool is_extended,
                        CounterSet counters, Rise *rise)
{
    CounterSet filling = 0;
    for_each_counter (c, counters) {
        Field field = is_extended ? counter_kinds[c].extended : counter_kinds[c].basic;
        uint64_t value = get64(data, field);
        uint64_t more = value >= tally->shown[c] ? value - tally->shown[c] : value;
        more *= c == COUNTER_SENT_BYTES || c == COUNTER_RECEIVED_BYTES ? WORD_BYTES : 1;
        tally->shown[c] = value;
        tally->total[c] += more;
        if (more && tally->known & COUNTER_BIT(c)) {
            rise->by[c] += more;
            rise->counters |= COUNTER_BIT(c);
        }
        filling |= is_filling(value, field) ? COUNTER_BIT(c) : 0;
        tally->saturated |= value == field_mask(field) ? COUNTER_BIT(c) : 0;
    }
    tally->known |= counters;
    rise->read |= counters;
    return filling;
}

bool counter_sums_are_still(const uint8_t *before, const uint8_t *now, CounterSet counters)
{
    for_each_counter (c, counters) {
        Field field = counter_kinds[c].basic;
        if (get64(now, field) != get64(before, field) || is_filling(get64(now, field), field))
            return false;
    }
    return true;
}

static void update_rates(PortTally *tally, Micros now)
{
    uint64_t sent = tally->total[COUNTER_SENT_BYTES];
    uint64_t received = tally->total[COUNTER_RECEIVED_BYTES];
    if (tally->rates_at && now - tally->rates_at < SHORTEST_RATE_INTERVAL)
        return;
    if (tally->rates_at) {
        double seconds = duration_seconds(now - tally->rates_at);
        tally->sent_rate = (float)((double)(sent - tally->sent_at_rates) / seconds);
        tally->received_rate = (float)((double)(received - tally->received_at_rates) / seconds);
        tally->has_rates = true;
    }
    tally->rates_at = now;
    tally->sent_at_rates = sent;
    tally->received_at_rates = received;
}

void tally_conclude(PortTally *tally, const Rise *rise, Micros now, uint64_t wait_threshold,
                    bool is_in_use)
{
    if (rise->read & COUNTER_BIT(COUNTER_SENT_BYTES))
        update_rates(tally, now);
    else
        tally_forget_rates(tally);
    if (now >= tally->strikes_end_at || !is_in_use) {
        tally->n_strikes = 0;
        tally->strikes_end_at = is_in_use ? now + STRIKE_TIME : 0;
    }
    /* A good link counts errors and discards too as it goes down, as when its far end reboots. */
    bool stayed_up = !rise->by[COUNTER_LINK_DOWNED];
    if (rise->counters & CABLE_COUNTERS) {
        tally->errors_marked_until = now + MARK_TIME;
        tally->n_strikes += is_in_use && stayed_up ? counters_sum(rise->by, CABLE_COUNTERS) : 0;
    }
    bool overflows = rise->by[COUNTER_DISCARDS] && stayed_up;
    uint64_t bearable = rise->by[COUNTER_SENT_BYTES] / BYTES_FOR_A_TICK_OF_WAITING;
    if (overflows || rise->by[COUNTER_WAIT] > MAX(wait_threshold, bearable))
        tally->congestion_marked_until = now + MARK_TIME;
}

void tally_forget_rates(PortTally *tally)
{
    tally->has_rates = false;
    tally->sent_rate = tally->received_rate = 0;
}

void tally_restart(PortTally *tally)
{
    PortTally fresh = {.known = tally->known};
    memcpy(fresh.shown, tally->shown, sizeof fresh.shown);
    *tally = fresh;
}

uint64_t counters_sum(const uint64_t *values, CounterSet counters)
{
    uint64_t sum = 0;
    for_each_counter (c, counters)
        sum += values[c];
    return sum;
}

void counters_append(GString *text, const uint64_t *values, CounterSet counters,
                     CounterSet saturated)
{
    size_t start = text->len;
    for_each_counter (c, counters) {
        if (values[c])
            g_string_append_printf(text, "%s%s %" PRIu64 "%s", text->len > start ? ", " : "",
                                   counter_kinds[c].name, values[c],
                                   saturated & COUNTER_BIT(c) ? "+" : "");
    }
}
