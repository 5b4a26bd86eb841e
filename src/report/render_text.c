#include "report/render.h"

enum { N_HOSTS_SHOWN = 10 };

static void G_GNUC_PRINTF(3, 4) row(GString *text, const char *heading, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_string_append_printf(text, "%-14s", heading);
    g_string_append_vprintf(text, format, args);
    g_string_append_c(text, '\n');
    va_end(args);
}

static char *name_cable(const Snapshot *snap, PortId from)
{
    g_autofree char *near = snapshot_name_port(snap, &snap->ports[from]);
    g_autofree char *far = snapshot_name_port(snap, port_peer(snap, &snap->ports[from]));
    return g_strconcat(near, " to ", far, NULL);
}

static void describe_routing(GString *text, const Study *study)
{
    const Routing *routing = study->plan->routing;
    row(text, "Fabric", "%u hosts, %u switches, %u trunks", study->quality.n_hosts,
        study->plan->snap->n_switches, study->quality.n_trunks);
    if (study->is_audit) {
        row(text, "Tables", "from the dump");
        if (study->omitted_lid)
            row(text, "",
                "LID %u is not judged: dump_fts leaves out a highest LID that begins a block",
                study->omitted_lid);
        if (study->n_switches_without_table)
            row(text, "", "%u switches have none in it", study->n_switches_without_table);
        return;
    }
    row(text, "Engine", "%s%s%s", engine_name(routing->engine), routing->reason ? ", " : "",
        routing->reason ?: "");
    for (size_t i = 0; i < study->notes->len; i++)
        row(text, "", "%s", (const char *)study->notes->pdata[i]);
    row(text, "", "%s and verified in %.3f s, on %u lane%s", study->earlier ? "changed" : "routed",
        study->route_seconds, MAX(routing->lanes.n_lanes, 1),
        routing->lanes.n_lanes > 1 ? "s" : "");
}

static void describe_reach(GString *text, const Study *study)
{
    const Quality *quality = &study->quality;
    const Snapshot *snap = study->plan->snap;
    if (quality->lost_pairs)
        row(text, "Reachability", "%" PRIu64 " host pairs are LOST", quality->lost_pairs);
    else
        row(text, "Reachability", "every host reaches every other");
    if (quality->lost_lid != LID_NONE) {
        g_autofree char *from =
            snapshot_name_port(snap, node_port(snap, &snap->nodes[quality->lost_from], 0));
        g_autofree char *to = snapshot_name_port(snap, plan_port(study->plan, quality->lost_lid));
        row(text, "", "such as from %s to %s, LID %u", from, to, quality->lost_lid);
    }
    if (study->n_unserved_switches)
        row(text, "", "%u switches have no link to the main part of the fabric",
            study->n_unserved_switches);
    if (study->plan->addresses->n_left_without)
        row(text, "", "no LID is left for %zu ports", study->plan->addresses->n_left_without);
    if (quality->lost_management || quality->lost_among_spines)
        row(text, "",
            "%" PRIu64 " routes between hosts and switches are lost, and %" PRIu64
            " from switches without hosts to others",
            quality->lost_management, quality->lost_among_spines);
}

static void describe_loop(GString *text, const Study *study)
{
    const Snapshot *snap = study->plan->snap;
    size_t n_steps = study->loop ? study->loop->len : 0;
    g_autofree char *on_one_sl = g_strdup_printf(", with all traffic on SL %u", study->sl);
    const char *premise = !study->is_audit || study->knows_sls ? ""
                          : study->knows_vls                   ? on_one_sl
                                                               : ", with all traffic on one VL";
    row(text, "Credit loop", "%s%s",
        !n_steps                  ? "none"
        : study->loop_is_of_hosts ? "FOUND"
                                  : "none among hosts, but one with the switches' own packets",
        premise);
    for (size_t i = 0; i < n_steps; i++) {
        const LoopStep *step = &g_array_index(study->loop, LoopStep, i);
        g_autofree char *cable = name_cable(snap, step->from);
        g_string_append_printf(
            text, "  %2zu. %s, VL %u\n      waits for %zu with packets to \"%s\", LID %u\n", i + 1,
            cable, step->vl, (i + 1) % n_steps + 1,
            port_node(snap, plan_port(study->plan, step->lid))->description, step->lid);
    }
}

static void describe_balance(GString *text, const Study *study)
{
    const Quality *quality = &study->quality;
    const Patterns *patterns = &study->patterns;
    const Snapshot *snap = study->plan->snap;
    row(text, "Stretch", "%.3f; the longest route crosses %u trunks", quality->stretch,
        quality->longest);
    row(text, "Bandwidth", "%.3f of link speed, within %.3f, over %u random permutations",
        patterns->bandwidth, patterns->margin, patterns->n_permutations);
    if (patterns->n_shifts)
        row(text, "Shifts", "%u at worst and %.2f on average share a trunk, over %u shifts",
            patterns->worst_shift, patterns->mean_shift, patterns->n_shifts);
    if (quality->lower_bound)
        row(text, "Busiest link", "%" PRIu64 " host pairs, %.2f times the lower bound of %" PRIu64,
            quality->busiest_link, (double)quality->busiest_link / (double)quality->lower_bound,
            quality->lower_bound);

    PortId ports[N_BUSIEST_SHOWN];
    for (size_t i = 0, n = quality_busiest(quality, snap, ports, N_BUSIEST_SHOWN); i < n; i++) {
        g_autofree char *cable = name_cable(snap, ports[i]);
        g_string_append_printf(text, "%12" PRIu64 "  %s  %s\n", quality->loads[ports[i]],
                               link_rate_name(snap->ports[ports[i]].rate).text, cable);
    }
}

static void describe_change(GString *text, const Study *study)
{
    const Change *change = &study->change;
    row(text, "Change", "switches +%u -%u, links +%u -%u, hosts +%u -%u; %u LIDs change",
        change->switches_added, change->switches_removed, change->links_added,
        change->links_removed, change->hosts_added, change->hosts_gone->len, change->lids_changed);
    row(text, "", "%" PRIu64 " table entries change, in %" PRIu64 " blocks",
        change->entries_changed, change->blocks_changed);
    row(text, "", "%" PRIu64 " broken routes to hosts move, and %" PRIu64 " whole ones",
        change->forced_moves, change->needless_moves);
    row(text, "", "busiest link %" PRIu64 " to %" PRIu64 ", bandwidth %.3f to %.3f",
        study->earlier_quality.busiest_link, study->quality.busiest_link,
        study->earlier_patterns.bandwidth, study->patterns.bandwidth);
    for (size_t i = 0; i < MIN(change->hosts_gone->len, N_HOSTS_SHOWN); i++) {
        g_autofree char *name =
            snapshot_name_port(study->earlier->snap, change->hosts_gone->pdata[i]);
        row(text, i ? "" : "Cut off", "%s", name);
    }
    if (change->hosts_gone->len > N_HOSTS_SHOWN)
        row(text, "", "and %u more, which --json lists", change->hosts_gone->len - N_HOSTS_SHOWN);
}

void study_write_text(Output *out, const void *source)
{
    const Study *study = source;
    describe_routing(out->text, study);
    describe_reach(out->text, study);
    describe_loop(out->text, study);
    describe_balance(out->text, study);
    if (study->earlier)
        describe_change(out->text, study);
}
