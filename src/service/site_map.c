/* /api/map: the whole fabric for the page to draw, in rows that are as short as they can be.
 *
 *   switches  [label, x, y, width, height, width for its hosts, stack], in the order of nodes
 *   curves    by "STACK STACK": the eight numbers of the one Bézier curve for all their trunks
 *   nodes     [description, GUID, LID, whether it is in service]; switches come first
 *   links     [node, port, node, port, state, problem bits, load in thousandths];
 *             a node that has gone is -1
 */
#include "report/map.h"
#include "service/console.h"
#include "service/site.h"

static json_t *place_switches(const Map *map, const Snapshot *snap)
{
    json_t *switches = json_array();
    for (NodeId s = 0; s < snap->n_switches; s++) {
        const MapSwitch *at = &map->switches[s];
        json_array_append_new(switches,
                              json_pack("[s, i, i, i, i, i, i]", map->labels[s], (int)at->box.x,
                                        (int)at->box.y, (int)at->box.width, (int)at->box.height,
                                        (int)at->hosts.width, at->stack));
    }
    return switches;
}

static json_t *bend_trunks(const Map *map, const Snapshot *snap)
{
    json_t *curves = json_object();
    for (const Port *port = snap->ports; port < snap->ports + snap->n_ports; port++) {
        if (!port_is_trunk(snap, port))
            continue;
        NodeId far = port_peer(snap, port)->node;
        uint32_t a = map->switches[port->node].stack, b = map->switches[far].stack;
        char key[24];
        g_snprintf(key, sizeof key, "%u %u", a, b);
        if (a >= b || json_object_get(curves, key))
            continue;
        MapCurve c = map_curve(map, port->node, far);
        json_object_set_new(curves, key,
                            json_pack("[i, i, i, i, i, i, i, i]", (int)c.from.x, (int)c.from.y,
                                      (int)c.leave.x, (int)c.leave.y, (int)c.arrive.x,
                                      (int)c.arrive.y, (int)c.to.x, (int)c.to.y));
    }
    return curves;
}

static json_t *describe_layout(const Plan *plan)
{
    g_autoptr(Map) map = map_new(plan);
    json_t *problems = json_array(), *states = json_array();
    for (Problem problem = 0; problem < N_PROBLEMS; problem++)
        json_array_append_new(problems, json_string(problem_names[problem]));
    for (unsigned state = 0; state <= LINK_LOST; state++)
        json_array_append_new(states, json_string(link_state_name(state)));
    return json_pack("{s:f, s:f, s:o, s:o, s:o, s:o}", "width", map->width, "height", map->height,
                     "problems", problems, "states", states, "switches",
                     place_switches(map, plan->snap), "curves", bend_trunks(map, plan->snap));
}

static void write_node(HttpCall *call, const Plan *plan, const Node *node)
{
    Lid lid = LID_NONE;
    for (unsigned number = 0; number <= node->n_ports && !lid; number++)
        lid = plan_lid(plan, node_port(plan->snap, node, number));
    http_begin_item(call);
    http_write_json(call, json_pack("[s, o, i, b]", node->description, json_guid(node->guid), lid,
                                    node_is_served(plan->snap, node)));
}

static void write_link(HttpCall *call, const FabricView *view, LinkId id)
{
    const Snapshot *snap = view->plan->snap;
    Link link = link_judge(view, id);
    http_begin_item(call);
    GString *text = g_string_append_c(call->body, '[');
    for (size_t end = 0; end < 2; end++) {
        const Node *node = snapshot_find_node(snap, link.ends[end].guid);
        g_string_append_printf(text, "%td,%u,", node ? node - snap->nodes : -1,
                               link.ends[end].number);
    }
    g_string_append_printf(text, "%u,%u,%d]", link.state, link.problems,
                           (int)(MIN(link.load, 1) * 1000));
}

bool site_write_map(HttpCall *call)
{
    FabricView *view = &((SiteView *)call->view)->fabric;
    if (!site_require_plan(call))
        return false;
    const Snapshot *snap = view->plan->snap;
    if (call->step == 0)
        http_open_list(call, describe_layout(view->plan), "nodes");
    if (call->step < snap->n_nodes) {
        write_node(call, view->plan, &snap->nodes[call->step]);
        return true;
    }
    LinkId id = (LinkId)(call->step - snap->n_nodes);
    if (id == 0)
        http_open_list(call, NULL, "links");
    if (id == fabric_view_count_links(view))
        return http_close_list(call);
    if (link_is_listed(view, id))
        write_link(call, view, id);
    return true;
}
