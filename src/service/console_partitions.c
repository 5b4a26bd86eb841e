/* Console commands that show the partitions in force, and the keys that ports hold. */
#include "service/console.h"
#include "sm/partition_keys.h"

typedef struct {
    unsigned n_full, n_limited, n_groups;
} Tally;

static json_t *json_pkey(unsigned pkey)
{
    return json_sprintf("0x%04x", pkey);
}

static Tally *count_members(const Plan *plan)
{
    const GArray *groups = grants_groups(plan->grants);
    Tally *tallies = g_new0(Tally, PKEY_BASE + 1);
    for (size_t i = 0; i < plan->snap->n_end_ports; i++) {
        const KeySet *set = grants_keys(plan->grants, plan->snap->end_ports[i]);
        for (const uint16_t *key = set->keys; key < set->keys + set->n_keys; key++) {
            Tally *tally = &tallies[*key & PKEY_BASE];
            ++*(*key & PKEY_FULL_MEMBER ? &tally->n_full : &tally->n_limited);
        }
    }
    for (size_t i = 0; i < groups->len; i++)
        tallies[g_array_index(groups, PolicyGroup, i).pkey & PKEY_BASE].n_groups++;
    return tallies;
}

static void list_partitions(const Service *service, const Plan *plan, Reply *reply)
{
    const Subnet *subnet = &service->manager->subnet;
    const Partitions *partitions = plan->grants->policy->partitions;
    const char *path = subnet->config->partition_config_file;
    const char *source = subnet->policies.inherited ? "fabric"
                         : partitions->is_blank     ? "none"
                                                    : "file";
    reply_set(reply, "source", json_string(source));
    if (subnet->policies.inherited)
        reply_line(reply, "As found on the fabric, since %s is missing or empty.", path);
    else if (partitions->is_blank)
        reply_line(reply, "No partitions are configured, so all ports may talk to each other.");

    g_autofree Tally *tallies = count_members(plan);
    reply_set(reply, "partitions", json_array());
    reply_line(reply, "P_Key    Full  Limited  Groups  SL  Name");
    for (size_t i = 0; i < partitions->list->len; i++) {
        const Partition *partition = &g_array_index(partitions->list, Partition, i);
        const Tally *tally = &tallies[partition->pkey];
        reply_line(reply, "0x%04x %6u %8u %7u %3u  %s", partition->pkey, tally->n_full,
                   tally->n_limited, tally->n_groups, partition->sl, partition->name);
        reply_append(reply, "partitions",
                     json_pack("{so ss si si si si}", "pkey", json_pkey(partition->pkey), "name",
                               partition->name, "full", tally->n_full, "limited", tally->n_limited,
                               "groups", tally->n_groups, "sl", partition->sl));
    }
    reply_send(reply);
}

static const char *membership_name(unsigned key)
{
    return key & PKEY_FULL_MEMBER ? "full" : "limited";
}

static const Partition *find_partition(const Partitions *partitions, const char *word)
{
    for (size_t i = 0; i < partitions->list->len; i++)
        if (g_str_equal(g_array_index(partitions->list, Partition, i).name, word))
            return &g_array_index(partitions->list, Partition, i);
    char *end;
    uint64_t pkey = g_ascii_strtoull(word, &end, 0);
    return !*end && pkey <= UINT16_MAX ? partitions_find(partitions, (unsigned)pkey) : NULL;
}

static void list_members(const Plan *plan, const char *word, Reply *reply)
{
    const Partition *partition = find_partition(plan->grants->policy->partitions, word);
    if (!partition) {
        reply_fail(reply, "no partition has the name or P_Key %s", word);
        return;
    }
    reply_set(reply, "pkey", json_pkey(partition->pkey));
    reply_set(reply, "members", json_array());
    for (size_t i = 0; i < plan->snap->n_end_ports; i++) {
        const Port *port = &plan->snap->ports[plan->snap->end_ports[i]];
        unsigned key = grants_key(plan->grants, plan->snap->end_ports[i], partition->pkey);
        if (!key)
            continue;
        g_autofree char *name = snapshot_name_port(plan->snap, port);
        reply_line(reply, GUID_FMT "  %-7s  %s", port->guid, membership_name(key), name);
        json_t *member = json_port(plan->snap, port);
        json_object_set_new(member, "port_guid", json_guid(port->guid));
        json_object_set_new(member, "membership", json_string(membership_name(key)));
        reply_append(reply, "members", member);
    }
    reply_send(reply);
}

static void partitions(void *service, char **words, Reply *reply)
{
    const Plan *plan = console_require_plan(service, reply);
    if (plan && words[0])
        list_members(plan, words[0], reply);
    else if (plan)
        list_partitions(service, plan, reply);
}

static json_t *list_keys(const Plan *plan, const DevicePort *port, Reply *reply)
{
    json_t *keys = json_array();
    uint8_t data[SMP_DATA_SIZE];
    for (unsigned block = 0; partition_keys_block(port, block, data); block++) {
        for (unsigned i = 0; i < PKEY_BLOCK_SIZE; i++) {
            unsigned key = get16(data, WORD_AT(i)), index = block * PKEY_BLOCK_SIZE + i;
            if (!(key & PKEY_BASE))
                continue;
            const Partition *partition = partitions_find(plan->grants->policy->partitions, key);
            const char *name = partition ? partition->name : "";
            reply_line(reply, "  %3u  0x%04x  %-7s  %s", index, key, membership_name(key), name);
            json_array_append_new(keys,
                                  json_pack("{si so ss ss}", "index", index, "pkey", json_pkey(key),
                                            "membership", membership_name(key), "partition", name));
        }
    }
    return keys;
}

static void pkeys(void *data, char **words, Reply *reply)
{
    static const char *const ways[] = {"off", "out", "in", "both"};
    const Service *service = data;
    const Plan *plan = console_require_plan(service, reply);
    const Node *node = plan ? console_find_node(plan->snap, words[0], reply) : NULL;
    if (!node)
        return;
    reply_set(reply, "ports", json_array());
    for (unsigned number = 0; number <= node->n_ports; number++) {
        const Port *port = node_port(plan->snap, node, number);
        const DevicePort *end =
            inventory_find_end_port(&service->manager->subnet.inventory, port->guid);
        if (!end)
            continue;
        const char *way = ways[end->peer ? get8(end->peer->info, PORT_PKEY_ENFORCEMENT) : 0];
        g_autofree char *name = snapshot_name_port(plan->snap, port);
        reply_line(reply, "%s; enforcement by its switch: %s", name, way);
        json_t *entry = json_port(plan->snap, port);
        json_object_set_new(entry, "enforcement", json_string(way));
        json_object_set_new(entry, "keys", list_keys(plan, end, reply));
        reply_append(reply, "ports", entry);
    }
    reply_send(reply);
}

const Command console_partition_commands[] = {
    {"partitions", "[NAME|PKEY]", 0, 1, false, "The partitions in force, or the members of one.",
     partitions},
    {"pkeys", "NODE", 1, 1, false, "The partition keys that a node's ports hold, by index.", pkeys},
    {0},
};
