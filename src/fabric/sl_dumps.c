#include "fabric/sl_dumps.h"

#include <string.h>

#include "base/error.h"
#include "fabric/addresses.h"
#include "fabric/dump_reader.h"

struct VlDump {
    const Snapshot *snap;
    uint64_t **tables;   /* by switch, then input and output port: a nibble for each SL */
    const Node *reading; /* NULL under the heading of anything but a switch of ours */
};

struct PathSls {
    const Snapshot *snap;
    uint16_t **sets; /* by switch, then LID */
    bool has_any;
};

/* By node GUID or port GUID. */
static const Node *find_node(const Snapshot *snap, Guid guid)
{
    const Port *port = snapshot_find_port(snap, guid);
    return port ? port_node(snap, port) : snapshot_find_node(snap, guid);
}

static void free_by_switch(void **arrays, const Snapshot *snap)
{
    for (size_t s = 0; s < snap->n_switches; s++)
        g_free(arrays[s]);
    g_free(arrays);
}

void vl_dump_free(VlDump *dump)
{
    free_by_switch((void **)dump->tables, dump->snap);
    g_free(dump);
}

/* OpenSM gives sixteen numbers after a colon, and ibdiagnet eight bytes in hexadecimal. */
static bool take_vls(const char *at, uint64_t *vls)
{
    bool are_paired = !dump_take_colon(&at);
    *vls = 0;
    for (unsigned sl = 0; sl < N_SERVICE_LEVELS; sl += 1U + are_paired) {
        uint64_t number;
        if (!dump_take_number(&at, are_paired ? 16 : 10, &number) ||
            number >= (are_paired ? N_VLS * N_VLS : N_VLS))
            return false;
        *vls |= (are_paired ? number / N_VLS | number % N_VLS << 4 : number) << 4 * sl;
    }
    return true;
}

static bool read_vl_line(void *data, const char *line, GError **error)
{
    VlDump *dump = data;
    uint64_t guid, in, out, vls;
    const char *at = g_ascii_isalpha(*line) ? strcasestr(line, "0x") : line;
    if (at && dump_take_number(&at, 16, &guid)) {
        dump->reading = find_node(dump->snap, guid);
        line = g_ascii_isalpha(*line) ? "" : at;
    }
    const Node *node = dump->reading;
    if (!node || node->type != NODE_SWITCH || !dump_take_number(&line, 10, &in))
        return true;
    if (!dump_take_number(&line, 10, &out) || !take_vls(line, &vls))
        return error_set(error, ERR_INVALID, "expected two ports, then a VL for each of 16 SLs");
    if (MAX(in, out) > node->n_ports)
        return error_set(error, ERR_INVALID, "the switch has only %u ports", node->n_ports);

    size_t width = node->n_ports + 1U;
    uint64_t **table = &dump->tables[node - dump->snap->nodes];
    *table = *table ?: g_new0(uint64_t, width * width);
    (*table)[in * width + out] = vls;
    return true;
}

VlDump *vl_dump_read(const char *path, const Snapshot *snap, GError **error)
{
    g_autoptr(VlDump) dump = g_new(VlDump, 1);
    *dump = (VlDump){snap, g_new0(uint64_t *, snap->n_switches + 1), NULL};
    if (!dump_read_lines(path, read_vl_line, dump, error))
        return NULL;
    for (size_t s = 0; s < snap->n_switches; s++) {
        if (dump->tables[s] || !node_is_served(snap, &snap->nodes[s]))
            continue;
        g_autofree char *name = snapshot_name_port(snap, node_port(snap, &snap->nodes[s], 0));
        error_set(error, ERR_NOT_FOUND, "%s has no SL-to-VL table for %s", path, name);
        return NULL;
    }
    return g_steal_pointer(&dump);
}

unsigned vl_dump_lane(const VlDump *dump, const Port *in, const Port *out, unsigned sl)
{
    size_t width = port_node(dump->snap, in)->n_ports + 1U;
    const uint64_t *table = dump->tables[in->node];
    return (unsigned)(table ? table[in->number * width + out->number] >> 4 * sl & 0xF : 0);
}

void path_sls_free(PathSls *sls)
{
    free_by_switch((void **)sls->sets, sls->snap);
    g_free(sls);
}

static void add_sl(PathSls *sls, const Port *exit, size_t lid, uint64_t sl)
{
    if (!exit)
        return;
    uint16_t **sets = &sls->sets[exit->node];
    *sets = *sets ?: g_new0(uint16_t, LID_FIRST_MULTICAST);
    (*sets)[lid] = (uint16_t)((*sets)[lid] | 1U << sl);
    sls->has_any = true;
}

static bool read_sl_line(void *data, const char *line, GError **error)
{
    PathSls *sls = data;
    const Snapshot *snap = sls->snap;
    uint64_t guid, lid, sl;
    if (!dump_take_number(&line, 16, &guid))
        return true;
    if (!dump_take_number(&line, 10, &lid) || !dump_take_number(&line, 10, &sl) ||
        lid >= LID_FIRST_MULTICAST || sl >= N_SERVICE_LEVELS)
        return error_set(error, ERR_INVALID, "expected a GUID, a unicast LID and an SL up to 15");
    const Node *node = find_node(snap, guid);
    unsigned last = !node || node->type == NODE_SWITCH ? 0 : node->n_ports;
    for (unsigned number = 0; node && number <= last; number++)
        add_sl(sls, port_exit(snap, node_port(snap, node, number)), lid, sl);
    return true;
}

PathSls *path_sls_read(const char *path, const Snapshot *snap, GError **error)
{
    g_autoptr(PathSls) sls = g_new(PathSls, 1);
    *sls = (PathSls){snap, g_new0(uint16_t *, snap->n_switches + 1), false};
    if (!dump_read_lines(path, read_sl_line, sls, error))
        return NULL;
    if (sls->has_any)
        return g_steal_pointer(&sls);
    error_set(error, ERR_NOT_FOUND, "%s has no line of GUID, LID and SL for this fabric", path);
    return NULL;
}

uint16_t path_sls_from(const PathSls *sls, NodeId s, Lid lid)
{
    return sls->sets[s] ? sls->sets[s][lid] : 0;
}
