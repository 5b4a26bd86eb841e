#include "sm/naming.h"

#include "base/text.h"

void naming_apply(Subnet *subnet, Device *device)
{
    const char *name = node_names_find(subnet->config->node_names, device->guid, NULL);
    g_autofree char *old = device->description;
    device->description =
        name ? g_strdup(name)
             : text_printable((const char *)device->raw_description, SMP_DATA_SIZE);
    subnet->inventory.changed |= g_strcmp0(old, device->description) != 0;
}

void naming_apply_to_all(Subnet *subnet)
{
    for_each_device (device, &subnet->inventory) {
        if (device->description)
            naming_apply(subnet, device);
    }
}
