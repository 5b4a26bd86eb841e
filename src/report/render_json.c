#include "report/render.h"

#include <stdlib.h>

#include "report/json.h"

enum { FORMAT_VERSION = 1 };

static json_t *json_count(uint64_t count)
{
    return json_integer((json_int_t)count);
}

static json_t *json_cable(const Snapshot *snap, PortId from)
{
    const Port *port = &snap->ports[from];
    return json_pack("{s:o, s:o, s:o}", "from", json_port(snap, port), "to",
                     json_port(snap, port_peer(snap, port)), "rate", json_rate(port->rate));
}

static json_t *json_busiest(const Study *study)
{
    PortId ports[N_BUSIEST_SHOWN];
    size_t count = quality_busiest(&study->quality, study->plan->snap, ports, N_BUSIEST_SHOWN);
    json_t *links = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *link = json_cable(study->plan->snap, ports[i]);
        json_object_set_new(link, "pairs", json_count(study->quality.loads[ports[i]]));
        json_array_append_new(links, link);
    }
    return links;
}

static json_t *json_loop(const Study *study)
{
    const Snapshot *snap = study->plan->snap;
    json_t *steps = json_array();
    for (size_t i = 0; study->loop && i < study->loop->len; i++) {
        const LoopStep *step = &g_array_index(study->loop, LoopStep, i);
        json_t *cable = json_cable(snap, step->from);
        json_object_update_new(
            cable, json_pack("{s:i, s:i, s:o}", "vl", step->vl, "lid", step->lid, "destination",
                             json_port(snap, plan_port(study->plan, step->lid))));
        json_array_append_new(steps, cable);
    }
    return steps;
}

static json_t *json_change(const Study *study)
{
    const Change *change = &study->change;
    json_t *gone = json_array(), *object = json_object();
    for (size_t i = 0; i < change->hosts_gone->len; i++)
        json_array_append_new(gone, json_port(study->earlier->snap, change->hosts_gone->pdata[i]));
#define SET(key, value) json_object_set_new(object, key, value)
#define SET_COUNT(from, field) SET(#field, json_count((from)->field))
    SET_COUNT(change, switches_added);
    SET_COUNT(change, switches_removed);
    SET_COUNT(change, links_added);
    SET_COUNT(change, links_removed);
    SET_COUNT(change, hosts_added);
    SET("hosts_cut_off", gone);
    SET_COUNT(change, lids_changed);
    SET_COUNT(change, entries_changed);
    SET_COUNT(change, blocks_changed);
    SET_COUNT(change, forced_moves);
    SET_COUNT(change, needless_moves);
    SET("busiest_link_before", json_count(study->earlier_quality.busiest_link));
    SET("bandwidth_before", json_real(study->earlier_patterns.bandwidth));
    return object;
}

static void add_routing(json_t *object, const Study *study)
{
    const Routing *routing = study->plan->routing;
    json_t *notes = json_array();
    for (size_t i = 0; i < study->notes->len; i++)
        json_array_append_new(notes, json_string(study->notes->pdata[i]));
    SET("engine", json_string(engine_name(routing->engine)));
    SET("reason", routing->reason ? json_string(routing->reason) : json_null());
    SET("notes", notes);
    SET("lanes", study->is_audit ? json_null() : json_count(MAX(routing->lanes.n_lanes, 1)));
    SET("route_seconds", json_real(study->route_seconds));
}

static void add_quality(json_t *object, const Study *study)
{
    const Quality *quality = &study->quality;
    const Patterns *patterns = &study->patterns;
    SET_COUNT(quality, lost_pairs);
    SET_COUNT(quality, lost_management);
    SET_COUNT(quality, lost_among_spines);
    SET("credit_loop", json_boolean(study->loop_is_of_hosts));
    SET("management_loop",
        json_boolean(study->loop && study->loop->len && !study->loop_is_of_hosts));
    SET("loop", json_loop(study));
    SET_COUNT(quality, longest);
    SET("stretch", json_real(quality->stretch));
    SET_COUNT(quality, busiest_link);
    SET_COUNT(quality, lower_bound);
    SET("busiest_links", json_busiest(study));
    SET("bandwidth", json_real(patterns->bandwidth));
    SET("bandwidth_margin", json_real(patterns->margin));
    SET("shift_worst", patterns->n_shifts ? json_count(patterns->worst_shift) : json_null());
    SET("shift_mean", patterns->n_shifts ? json_real(patterns->mean_shift) : json_null());
}

void study_write_json(Output *out, const void *source)
{
    const Study *study = source;
    json_auto_t *object = json_object();
    SET("version", json_count(FORMAT_VERSION));
    SET("hosts", json_count(study->quality.n_hosts));
    SET("switches", json_count(study->plan->snap->n_switches));
    SET("trunks", json_count(study->quality.n_trunks));
    SET("switches_cut_off", json_count(study->n_unserved_switches));
    SET("switches_without_table", json_count(study->n_switches_without_table));
    SET("lid_not_judged", study->omitted_lid ? json_count(study->omitted_lid) : json_null());
    SET("ports_without_lid", json_count(study->plan->addresses->n_left_without));
    add_routing(object, study);
    add_quality(object, study);
    if (study->earlier)
        SET("change", json_change(study));
    char *text = json_dumps(object, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    g_string_append_c(g_string_append(out->text, text), '\n');
    free(text);
}
