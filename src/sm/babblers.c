#include "sm/babblers.h"

enum { FIRST_ERROR_TRAP = 129, LAST_ERROR_TRAP = 131, NOTICE_ERROR_PORT = BYTES(14, 1) };
enum { TRAPS_OF_A_BABBLER = 250, LONGEST_PAUSE_SECONDS = 5, PHYSICAL_DISABLED = 3 };

/* A trap counts against its sender's own link alone, whatever LID it names. An adapter's port is
 * out of reach once disabled, so the switch's end stands for it. */
static DevicePort *accused_port(const Inventory *inventory, Guid source, const uint8_t *notice)
{
    DevicePort *port = inventory_find_end_port(inventory, source);
    unsigned number = get8(notice, NOTICE_ERROR_PORT);
    if (port && device_is_switch(port->device))
        port = number <= port->device->n_ports ? &port->device->ports[number] : NULL;
    else if (port)
        port = port->peer;
    return port && port->peer && port->peer != inventory->own_port && device_is_switch(port->device)
               ? port
               : NULL;
}

bool babblers_hear(Subnet *subnet, Guid source, const uint8_t *notice)
{
    unsigned trap = get16(notice, NOTICE_TRAP_NUMBER);
    if (!subnet->config->babbling_port_policy || trap < FIRST_ERROR_TRAP || trap > LAST_ERROR_TRAP)
        return false;
    DevicePort *port = accused_port(&subnet->inventory, source, notice);
    if (!port || port->n_error_traps == TRAPS_OF_A_BABBLER)
        return false;
    uint32_t now = (uint32_t)(clock_now(subnet->clock) / SECONDS(1));
    if (now - port->last_error_trap > LONGEST_PAUSE_SECONDS)
        port->n_error_traps = 0;
    port->last_error_trap = now;
    return ++port->n_error_traps == TRAPS_OF_A_BABBLER;
}

static bool prepare_disabling(const Request *request, uint8_t *mad)
{
    const Rollout *rollout = request->owner;
    return subnet_address_change(rollout->subnet, request->subject, mad, PORT_PHYSICAL_STATE,
                                 PHYSICAL_DISABLED);
}

/* The answer is lost if it had to cross that link, and a switch raises no trap for our own doing.
 */
static void finish_disabling(const Request *request, const uint8_t *data G_GNUC_UNUSED,
                             unsigned status G_GNUC_UNUSED)
{
    DevicePort *port = request->subject;
    port->device->must_reread = true;
    device_doubt_path(port->device);
    ((Rollout *)request->owner)->had_setback = true;
}

void babblers_disable(Rollout *rollout)
{
    static const RequestKind kind = {prepare_disabling, finish_disabling, false};
    Subnet *subnet = rollout->subnet;
    for (size_t s = 0; subnet->config->babbling_port_policy && s < rollout->snap->n_switches; s++) {
        for_each_device_port (port, rollout->devices[s]) {
            if (port->n_error_traps < TRAPS_OF_A_BABBLER)
                continue;
            port->n_error_traps = 0;
            g_autofree char *name = device_port_name(port);
            log_line(subnet->log, LEVEL_ERROR,
                     "Disabling %s after %d traps about its errors (babbling_port_policy); once it "
                     "is mended, run \"ibportstate %u %u enable\"",
                     name, TRAPS_OF_A_BABBLER, get16(port->device->ports[0].info, PORT_LID),
                     port->number);
            subnet_ask(subnet, &kind, rollout, port, 0);
        }
    }
}
