#include "lab/lane_check.h"

#include <infiniband/mad.h>
#include <string.h>

enum { N_VLS = 16, VL_THAT_DROPS = 15, MAX_HOPS = 64, PATH_SL_AT = 53 };

typedef struct {
    uint8_t vls[8];
    bool is_read;
} Map;

typedef struct {
    uint16_t *waits_for; /* by the far switch's port, a set of VLs */
    int far_switch;
    enum { NEW, OPEN, DONE } mark;
} Lane;

typedef struct {
    const Seen *seen;
    struct ibmad_port *port;
    ib_portid_t administrator; /* LID 0 if it is not to be asked */
    Map **maps;                /* by switch, then by input and output port */
    Lane *lanes;               /* by link and VL */
    bool drops;
} Check;

static int vl_of(Check *check, int s, int in, int out, int sl)
{
    ibnd_node_t *node = check->seen->switches[s].node;
    size_t width = (size_t)node->numports + 1;
    if (!check->maps[s])
        check->maps[s] = g_new0(Map, width * width);
    Map *map = &check->maps[s][(size_t)in * width + (size_t)out];
    uint8_t data[IB_SMP_DATA_SIZE] = {0};
    if (!map->is_read && smp_query_via(data, &node->path_portid, IB_ATTR_SLVL_TABLE,
                                       (unsigned)(in << 8 | out), 0, check->port))
        memcpy(map->vls, data, sizeof map->vls);
    map->is_read = true;
    return map->vls[sl / 2] >> (sl % 2 ? 0 : 4) & 0xF;
}

static int sl_between(Check *check, int from, int to)
{
    uint8_t record[IB_SA_DATA_SIZE] = {0};
    mad_set_field(record, 0, IB_SA_PR_SLID_F, check->seen->switches[from].node->smalid);
    mad_set_field(record, 0, IB_SA_PR_DLID_F, check->seen->switches[to].node->smalid);
    ib_sa_call_t call = {.method = IB_MAD_METHOD_GET,
                         .attrid = IB_SA_ATTR_PATHRECORD,
                         .mask = 0x30, /* the two LIDs */
                         .trid = mad_trid()};
    if (check->administrator.lid &&
        !sa_rpc_call(check->port, record, &check->administrator, &call, 2000))
        check->administrator.lid = 0;
    return check->administrator.lid ? record[PATH_SL_AT] & 0xF : 0;
}

static void add_route(Check *check, int s, int in, Target to, int sl)
{
    Lane *before = NULL;
    for (int hops = 0; hops < MAX_HOPS; hops++) {
        const SeenSwitch *sw = &check->seen->switches[s];
        int out = sw->table[to.lid];
        if (sw->peer[out] < 0)
            return;
        int vl = vl_of(check, s, in, out, sl);
        check->drops |= vl == VL_THAT_DROPS;
        if (before && !before->waits_for)
            *before = (Lane){g_new0(uint16_t, (size_t)sw->node->numports + 1), s, NEW};
        if (before)
            before->waits_for[out] |= (uint16_t)(1U << vl);
        before = &check->lanes[(sw->first_link + out) * N_VLS + vl];
        in = sw->node->ports[out]->remoteport->portnum;
        s = sw->peer[out];
    }
}

/* From the switch itself, and from one of its hosts. */
static void add_routes_from(Check *check, int s)
{
    const Seen *seen = check->seen;
    g_autofree int *sl = g_new(int, (size_t)seen->n_switches);
    for (int to = 0; to < seen->n_switches; to++)
        sl[to] = sl_between(check, s, to);
    int host_port = 0;
    for (int host = 0; host < seen->n_hosts; host++)
        host_port = seen->hosts[host].at == s ? seen->hosts[host].port : host_port;
    for (int i = 0; i < seen->n_hosts + seen->n_others; i++) {
        Target to = i < seen->n_hosts ? seen->hosts[i] : seen->others[i - seen->n_hosts];
        add_route(check, s, 0, to, sl[to.at]);
        add_route(check, s, host_port, to, sl[to.at]);
    }
}

static bool reaches_a_cycle(const Check *check, Lane *lane)
{
    if (lane->mark != NEW || !lane->waits_for)
        return lane->mark == OPEN;
    lane->mark = OPEN;
    const SeenSwitch *next = &check->seen->switches[lane->far_switch];
    for (int port = 1; port <= next->node->numports; port++)
        for (int vl = 0; vl < N_VLS; vl++)
            if (lane->waits_for[port] >> vl & 1 &&
                reaches_a_cycle(check, &check->lanes[(next->first_link + port) * N_VLS + vl]))
                return true;
    lane->mark = DONE;
    return false;
}

bool lanes_have_credit_loop(const Seen *seen, bool asks_for_sl)
{
    int classes[] = {IB_SMI_CLASS, IB_SMI_DIRECT_CLASS, IB_SA_CLASS};
    g_autofree Map **maps = g_new0(Map *, (size_t)seen->n_switches);
    g_autofree Lane *lanes = g_new0(Lane, (size_t)seen->n_links * N_VLS);
    Check check = {seen, mad_rpc_open_port(NULL, 0, classes, 3), .maps = maps, .lanes = lanes};
    if (!check.port)
        return true;
    if (asks_for_sl)
        ib_resolve_smlid_via(&check.administrator, 0, check.port);
    for (int s = 0; s < seen->n_switches; s++)
        add_routes_from(&check, s);
    mad_rpc_close_port(check.port);

    bool has_loop = check.drops;
    for (int i = 0; i < seen->n_links * N_VLS && !has_loop; i++)
        has_loop = reaches_a_cycle(&check, &lanes[i]);
    for (int i = 0; i < seen->n_links * N_VLS; i++)
        g_free(lanes[i].waits_for);
    for (int s = 0; s < seen->n_switches; s++)
        g_free(maps[s]);
    return has_loop;
}
