#include "lab/read_back.h"

#include <infiniband/mad.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ACTIVE = 4, BLOCK = 64 };

G_NORETURN static void die(const char *why)
{
    fprintf(stderr, "check-routes: %s\n", why);
    exit(2);
}

static int by_guid(const void *a, const void *b)
{
    uint64_t x = ((const SeenSwitch *)a)->node->guid, y = ((const SeenSwitch *)b)->node->guid;
    return (x > y) - (x < y);
}

static int find_switch(const Seen *seen, uint64_t guid)
{
    SeenSwitch key = {.node = &(ibnd_node_t){.guid = guid}};
    SeenSwitch *found =
        bsearch(&key, seen->switches, (size_t)seen->n_switches, sizeof key, by_guid);
    return found ? (int)(found - seen->switches) : -1;
}

static void add_target(Seen *seen, Target target, bool is_first_of_a_host)
{
    if (target.lid <= 0 || target.lid >= N_LIDS || seen->lid_is_taken[target.lid]) {
        seen->bad_lids++;
        return;
    }
    seen->lid_is_taken[target.lid] = true;
    seen->switches[target.at].n_hosts += is_first_of_a_host;
    if (is_first_of_a_host)
        seen->hosts[seen->n_hosts++] = target;
    else
        seen->others[seen->n_others++] = target;
}

static void read_links(Seen *seen, int s)
{
    SeenSwitch *sw = &seen->switches[s];
    memset(sw->peer, -1, sizeof sw->peer);
    sw->first_link = seen->n_links;
    seen->n_links += sw->node->numports + 1;
    add_target(seen, (Target){s, 0, sw->node->smalid}, false);
    for (int number = 1; number <= sw->node->numports; number++) {
        ibnd_port_t *near = sw->node->ports[number], *far = near ? near->remoteport : NULL;
        if (!far)
            continue;
        if (mad_get_field(near->info, 0, IB_PORT_STATE_F) != ACTIVE ||
            mad_get_field(far->info, 0, IB_PORT_STATE_F) != ACTIVE)
            seen->inactive_ports++;
        else if (far->node->type == IB_NODE_SWITCH)
            sw->peer[number] = find_switch(seen, far->node->guid);
        else
            for (int nth = 0; nth < 1 << far->lmc; nth++)
                add_target(seen, (Target){s, number, far->base_lid + nth}, nth == 0);
    }
}

static void read_table(SeenSwitch *sw, struct ibmad_port *port)
{
    size_t top = mad_get_field(sw->node->switchinfo, 0, IB_SW_LINEAR_FDB_TOP_F) % N_LIDS;
    sw->table = g_malloc(N_LIDS);
    for (unsigned block = 0; block <= top / BLOCK; block++)
        if (!smp_query_via(sw->table + BLOCK * block, &sw->node->path_portid, IB_ATTR_LINEARFORWTBL,
                           block, 0, port))
            die("a switch did not return its table");
    memset(sw->table + top + 1, 0xFF, N_LIDS - top - 1);
}

void read_back(Seen *seen)
{
    seen->discovered = ibnd_discover_fabric(NULL, 0, NULL, &(struct ibnd_config){.max_smps = 4});
    if (!seen->discovered)
        die("discovery failed");
    GArray *switches = g_array_sized_new(FALSE, FALSE, sizeof(SeenSwitch), 1);
    for (ibnd_node_t *node = seen->discovered->switches; node; node = node->type_next)
        g_array_append_vals(switches, &(SeenSwitch){.node = node}, 1);
    g_array_sort(switches, by_guid);
    seen->n_switches = (int)switches->len;
    seen->switches = (SeenSwitch *)g_array_free(switches, FALSE);
    seen->hosts = g_new(Target, N_LIDS);
    seen->others = g_new(Target, N_LIDS);

    struct ibmad_port *port =
        mad_rpc_open_port(NULL, 0, (int[]){IB_SMI_CLASS, IB_SMI_DIRECT_CLASS}, 2);
    if (!port)
        die("cannot open a port");
    for (int s = 0; s < seen->n_switches; s++) {
        read_links(seen, s);
        read_table(&seen->switches[s], port);
    }
    mad_rpc_close_port(port);
}

void save_tables(const Seen *seen, const char *path)
{
    FILE *file = fopen(path, "w");
    for (int s = 0; file && s < seen->n_switches; s++) {
        fwrite(&seen->switches[s].node->guid, sizeof(uint64_t), 1, file);
        fwrite(seen->switches[s].table, N_LIDS, 1, file);
    }
    if (!file || fclose(file))
        die("cannot write the --save file");
}

void load_old_tables(Seen *seen, const char *path)
{
    FILE *file = fopen(path, "r");
    if (!file)
        die("cannot read the --against file");
    uint8_t table[N_LIDS];
    for (uint64_t guid;
         fread(&guid, sizeof guid, 1, file) == 1 && fread(table, N_LIDS, 1, file) == 1;)
        if (find_switch(seen, guid) >= 0)
            seen->switches[find_switch(seen, guid)].old_table = g_memdup2(table, N_LIDS);
    fclose(file);
}
