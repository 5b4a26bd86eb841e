#include "model/faults.h"

#include "model/device.h"

void model_cut(ModelPort *port)
{
    device_disturb(port->node->model);
    port->cut = port->peer->cut = true;
    device_link_drop(port, false);
}

void model_mend(ModelPort *port)
{
    port->cut = port->peer->cut = false;
    device_link_train(port);
}

void model_unplug(ModelPort *port)
{
    model_cut(port);
    port->peer->peer = NULL;
    port->peer = NULL;
}

void model_plug(ModelPort *a, ModelPort *b)
{
    device_disturb(a->node->model);
    model_add_cable(a, b);
    device_link_train(a);
}

void model_power_off(ModelNode *node)
{
    device_disturb(node->model);
    node->powered = false;
    for (unsigned number = 1; number <= node->n_ports; number++)
        device_link_drop(&node->ports[number], false);
    device_reset(node);
}

void model_power_on(ModelNode *node)
{
    node->powered = true;
    for (unsigned number = 1; number <= node->n_ports; number++)
        device_link_train(&node->ports[number]);
}

void model_reboot(ModelNode *node)
{
    model_power_off(node);
    model_power_on(node);
}

void model_shift_guids(ModelNode *node, uint64_t offset)
{
    node->guid += offset;
    for (ModelPort *port = node->ports; port <= node->ports + node->n_ports; port++)
        if (port->guid)
            port->guid += offset;
}

void model_describe(ModelNode *node, const char *description)
{
    enum { DESCRIPTION_CHANGED = 1 };
    g_strlcpy(node->description, description, sizeof node->description);
    for (ModelPort *port = node->ports; port <= node->ports + node->n_ports; port++)
        trap_local_change(port, DESCRIPTION_CHANGED);
}

void model_report_errors(ModelPort *port, unsigned trap)
{
    uint8_t details[TRAP_DETAILS_SIZE] = {[4] = (uint8_t)port->number};
    word_set(details + 2, model_lid(port));
    trap_raise(model_end_port(port), trap, details);
}

void model_excuse(Model *model)
{
    device_disturb(model);
}

void model_end_excuses(Model *model)
{
    model->excused_until = 0;
}
