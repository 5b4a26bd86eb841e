#include "sm/rival.h"

#include <string.h>

#include "sm/election.h"

static uint32_t digest_of_settings(const Subnet *subnet)
{
    uint64_t prefix = subnet->config->subnet_prefix;
    uint32_t addressing = (uint32_t)((prefix ^ prefix >> 32) * 31 + subnet->config->lmc);
    return subnet->policies.configured->digest ^ addressing;
}

void sm_info_describe_us(const Election *election, uint8_t *info)
{
    const SmConfig *config = election->subnet->config;
    memset(info, 0, SMP_DATA_SIZE);
    put(info, SM_INFO_GUID, election->own_guid);
    put(info, SM_INFO_KEY, config->sm_key);
    put(info, SM_INFO_ACTIVITY, (uint64_t)(clock_now(election->subnet->clock) / MILLISECONDS(10)));
    put(info, SM_INFO_PRIORITY, config->sm_priority);
    put(info, SM_INFO_STATE, election->state);
    put(info, SM_INFO_MARK, TACET_MARK);
    put(info, SM_INFO_EDITION, mirror_edition(&election->mirror));
    put(info, SM_INFO_TOOK_NEWS, election->fence.was_passed_ajar);
    put(info, SM_INFO_SETTINGS, digest_of_settings(election->subnet));
}

/* PortInfo's modifier 0 means an adapter's port of entry, and a switch's port 0. */
void rival_address(const Election *election, Guid to, const Path *path, unsigned attribute,
                   uint8_t *mad)
{
    const Subnet *subnet = election->subnet;
    smp_init(mad, METHOD_GET, attribute, 0);
    smp_direct(mad, path);
    put(mad, SMP_M_KEY, keyring_key_for(&subnet->keyring, &subnet->inventory, to));
}

void sm_info_address(const Election *election, Guid to, const Path *path, uint32_t modifier,
                     uint8_t *mad)
{
    rival_address(election, to, path, ATTR_SM_INFO, mad);
    put(mad, MAD_METHOD, modifier ? METHOD_SET : METHOD_GET);
    put(mad, MAD_MODIFIER, modifier);
    sm_info_describe_us(election, mad + SMP_DATA_AT);
}

bool sm_info_last_seen(const Election *election, Guid port, uint8_t *info)
{
    uint8_t ours[SMP_DATA_SIZE];
    sm_info_describe_us(election, ours);
    Rival us = {.guid = election->own_guid};
    rival_take_info(&us, election, ours);
    const Rival *found = port == us.guid ? &us : election_find_rival(election, port);
    if (!found || found->state == SM_SILENT)
        return false;
    put(info, SM_INFO_GUID, port);
    put(info, SM_INFO_ACTIVITY, found->activity);
    put(info, SM_INFO_PRIORITY, found->priority);
    put(info, SM_INFO_STATE, found->state);
    return true;
}

/* Managers are reloaded one after another, so they may differ for a few polls. */
static void compare_settings(Rival *rival, const Subnet *subnet, const uint8_t *info)
{
    enum { POLLS_IN_HALF_A_MINUTE = 60 };
    if (!rival->is_tacet || get32(info, SM_INFO_SETTINGS) == digest_of_settings(subnet))
        rival->n_disagreements = 0;
    else if (++rival->n_disagreements == POLLS_IN_HALF_A_MINUTE)
        log_line(subnet->log, LEVEL_ERROR,
                 "The manager at port " GUID_FMT " has other partitions, QoS, lmc or "
                 "subnet_prefix, so a takeover would change them",
                 rival->guid);
}

bool rival_take_info(Rival *rival, const Election *election, const uint8_t *info)
{
    Rival before = *rival;
    rival->priority = get8(info, SM_INFO_PRIORITY);
    rival->state = get8(info, SM_INFO_STATE) <= SM_MASTER ? get8(info, SM_INFO_STATE) : 0;
    rival->shares_our_key = get64(info, SM_INFO_KEY) == election->subnet->config->sm_key;
    rival->activity = get32(info, SM_INFO_ACTIVITY);
    rival->is_tacet = get32(info, SM_INFO_MARK) == TACET_MARK;
    rival->edition = get32(info, SM_INFO_EDITION);
    compare_settings(rival, election->subnet, info);
    return rival->state != before.state || rival->priority != before.priority;
}

void rival_fall_silent(Rival *rival, Micros since)
{
    if (rival->state != SM_SILENT)
        rival->silent_since = since;
    rival->state = SM_SILENT;
}

bool rival_outranks(const Rival *rival, unsigned priority, Guid guid)
{
    return rival->priority != priority ? rival->priority > priority : rival->guid < guid;
}

bool rival_outranks_us(const Rival *rival, const Election *election)
{
    return rival_outranks(rival, (unsigned)election->subnet->config->sm_priority,
                          election->own_guid);
}

/* A breadth-first search over the switches that puts off each step onto the usual path. */
typedef struct {
    const Device *goal;
    GHashTable *usual;   /* the ports that lead along the usual path, and the switches on it */
    GHashTable *entries; /* by switch reached: the port that led to it */
    GQueue free_steps, shared_steps;
} Search;

static void reach(Search *search, Device *device, DevicePort *via)
{
    if (g_hash_table_contains(search->entries, device))
        return;
    g_hash_table_insert(search->entries, device, via);
    for_each_device_port (port, device) {
        if (!device_port_is_trunk(port))
            continue;
        bool is_shared = g_hash_table_contains(search->usual, port) ||
                         g_hash_table_contains(search->usual, port->peer_device);
        g_queue_push_tail(is_shared ? &search->shared_steps : &search->free_steps, port);
    }
}

static void search_from(Search *search, Device *start)
{
    for (const Device *on = search->goal; on->via; on = on->via->device) {
        g_hash_table_add(search->usual, on->via);
        g_hash_table_add(search->usual, on->via->device);
    }
    reach(search, start, NULL);
    while (!g_hash_table_contains(search->entries, search->goal)) {
        DevicePort *step = g_queue_pop_head(search->free_steps.length ? &search->free_steps
                                                                      : &search->shared_steps);
        if (!step)
            break;
        reach(search, step->peer_device, step);
    }
    g_queue_clear(&search->free_steps);
    g_queue_clear(&search->shared_steps);
}

static DevicePort *switch_side(DevicePort *end_port)
{
    DevicePort *port = !end_port || end_port->number == 0 ? end_port : end_port->peer;
    return port && device_is_switch(port->device) ? port : NULL;
}

Path rival_find_detour(const Rival *rival, const Inventory *inventory)
{
    const DevicePort *first = switch_side(inventory->own_port);
    const DevicePort *last = switch_side(inventory_find_end_port(inventory, rival->guid));
    if (!first || !last || inventory->paths_are_stale)
        return rival->path;
    g_autoptr(GHashTable) usual = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) entries = g_hash_table_new(NULL, NULL);
    search_from(&(Search){.goal = last->device, .usual = usual, .entries = entries}, first->device);

    g_autoptr(GByteArray) ports = g_byte_array_new();
    if (last->number)
        g_byte_array_prepend(ports, &last->number, 1);
    for (const DevicePort *step = last; (step = g_hash_table_lookup(entries, step->device));)
        g_byte_array_prepend(ports, &step->number, 1);
    if (inventory->own_port->number)
        g_byte_array_prepend(ports, &inventory->own_port->number, 1);
    if (!g_hash_table_contains(entries, last->device) || !ports->len || ports->len > SMP_MAX_HOPS)
        return rival->path;
    Path detour = {.hops = (uint8_t)ports->len};
    memcpy(detour.ports, ports->data, ports->len);
    return detour;
}

void rival_prod(const Rival *rival, const Election *election)
{
    uint8_t bytes[MAD_SIZE], *notice = bytes + SMP_DATA_AT;
    if (rival->is_tacet || !election->own_lid || !rival->lid)
        return;
    smp_init(bytes, METHOD_TRAP, ATTR_NOTICE, 0);
    put(bytes, MAD_OWN_TID, (uint64_t)clock_now(election->subnet->clock));
    put(notice, NOTICE_IS_GENERIC, 1);
    put(notice, NOTICE_TYPE, NOTICE_INFORMATIONAL);
    put(notice, NOTICE_PRODUCER, NODE_ADAPTER);
    put(notice, NOTICE_TRAP_NUMBER, TRAP_LOCAL_CHANGE);
    put(notice, NOTICE_ISSUER_LID, election->own_lid);
    put(notice, NOTICE_144_LID, election->own_lid);
    put(notice, NOTICE_144_HAS_CHANGES, 1);
    put(notice, NOTICE_144_CAPABILITIES, election->own_capabilities);
    put(notice, NOTICE_144_CHANGES, CHANGED_SM_PRIORITY);
    Mad trap = {.peer.lid = rival->lid, .length = sizeof bytes, .bytes = bytes};
    election->transport->send(election->transport, &trap, 0, NULL);
}
