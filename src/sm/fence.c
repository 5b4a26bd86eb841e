#include "sm/fence.h"

#include "base/error.h"
#include "wire/smp.h"

#define PULSE_PERIOD MILLISECONDS(500)
#define LONGEST_BEAT (LEAST_PATIENCE - MILLISECONDS(250))
/* Ample for reading all that has queued up. */
#define CATCHING_UP SECONDS(1)

static Micros now(const Fence *fence)
{
    return clock_now(fence->pulse.clock);
}

void fence_check_pulse(Fence *fence)
{
    Micros gap = now(fence) - fence->last_pulse;
    if (!fence->alerts || gap <= LONGEST_BEAT)
        return;
    fence->last_pulse += gap;
    fence->gate = FENCE_SHUT;
    fence->stalled(fence->data, gap);
}

static void beat(void *data)
{
    Fence *fence = data;
    timer_start(&fence->pulse, PULSE_PERIOD);
    fence_check_pulse(fence);
    fence->last_pulse = now(fence);
}

void fence_set_alert(Fence *fence, Alert reason, bool holds)
{
    fence_check_pulse(fence);
    bool was_alert = fence->alerts;
    fence->alerts = holds ? fence->alerts | reason : fence->alerts & ~reason;
    if (!fence->alerts) {
        timer_stop(&fence->pulse);
    } else if (!was_alert) {
        fence->last_pulse = now(fence);
        fence->blind_until = fence->gate == FENCE_OPEN ? fence->last_pulse + CATCHING_UP : 0;
        timer_start(&fence->pulse, PULSE_PERIOD);
    }
}

bool fence_shut_if_blind(Fence *fence)
{
    if (fence->gate != FENCE_OPEN || (fence->alerts && now(fence) >= fence->blind_until))
        return false;
    fence->gate = FENCE_SHUT;
    fence->blind_until = 0;
    return true;
}

static bool lets_pass(Fence *fence, const uint8_t *mad)
{
    unsigned attribute = get16(mad, MAD_ATTRIBUTE);
    if (get8(mad, MAD_METHOD) != METHOD_SET || attribute == ATTR_SM_INFO)
        return true;
    fence_check_pulse(fence);
    bool slips_through = fence->gate == FENCE_AJAR && attribute == ATTR_SWITCH_INFO;
    fence->was_passed_ajar |= slips_through;
    return fence->gate == FENCE_OPEN || slips_through;
}

static bool send_mad(Transport *transport, const Mad *mad, unsigned timeout_ms, GError **error)
{
    Fence *fence = (Fence *)transport;
    if (!lets_pass(fence, mad->bytes))
        return error_set(error, ERR_CONFLICT, "it is a write, and another manager may be master");
    return fence->port->send(fence->port, mad, timeout_ms, error);
}

void fence_init(Fence *fence, Transport *port, Clock *clock,
                void (*stalled)(void *data, Micros length), void *data)
{
    *fence = (Fence){.transport = {.send = send_mad, .name = port->name},
                     .port = port,
                     .gate = FENCE_AJAR,
                     .stalled = stalled,
                     .data = data};
    timer_init(&fence->pulse, clock, beat, fence);
}

void fence_clear(Fence *fence)
{
    timer_stop(&fence->pulse);
}
