#include <jansson.h>

#include "model/device.h"
#include "model/faults.h"
#include "model/hosts.h"
#include "model/server/server.h"
#include "model/verdict.h"

#define PUT(object, source, name)                                                                  \
    json_object_set_new(object, #name, json_integer((json_int_t)(source).name));

static json_t *report_status(const Model *model)
{
    json_t *breaches = json_array();
    for (unsigned i = 0; i < model->breach_texts->len; i++)
        json_array_append_new(breaches, json_string(g_ptr_array_index(model->breach_texts, i)));
    json_t *report = json_pack("{so}", "breaches", breaches);
    PUT(report, model->counts, requests)
    PUT(report, model->counts, sets)
    PUT(report, model->counts, table_blocks)
    PUT(report, model->counts, overflows)
    PUT(report, model->counts, timeouts)
    PUT(report, model->counts, traps)
    PUT(report, model->counts, key_violations)
    PUT(report, model->counts, sa_resends)
    PUT(report, model->counts, path_resends)
    json_int_t n_without = 0;
    for (const ModelPort *port = NULL; (port = model_next_port(model, port));)
        n_without += port->host && !model_host_carrier(port->host);
    json_object_set_new(report, "hosts_without_carrier", json_integer(n_without));
    return report;
}

static json_t *rejoin(const Model *model)
{
    int n_hosts = 0;
    for (const ModelPort *port = NULL; (port = model_next_port(model, port));) {
        if (port->host) {
            port->host->joins_all_hosts = true;
            host_notify(port->host);
            n_hosts++;
        }
    }
    return json_pack("{si}", "hosts", n_hosts);
}

static json_t *report_verdict(const ModelPort *manager)
{
    ModelVerdict verdict = model_judge(manager);
    json_t *report = json_pack("{ss}", "first", verdict.first);
#define PUT_VERDICT(name) PUT(report, verdict, name)
    PUT_VERDICT(hosts)
    PUT_VERDICT(switches)
    MODEL_FLAWS(PUT_VERDICT)
    return report;
}

static json_t *report_port(const ModelPort *port)
{
    unsigned mlid = port->host ? model_host_carrier(port->host) : 0;
    int path_status = port->host ? port->host->queries[QUERY_PATH_IPOIB].status : QUERY_UNANSWERED;
    return json_pack("{si si si si si}", "lid", model_lid(port), "state", model_state(port), "mlid",
                     mlid, "broadcast_reach", mlid ? model_multicast_reach(port, mlid) : 0,
                     "path_status", path_status);
}

static json_t *complain(const char *text)
{
    return json_pack("{ss}", "error", text);
}

static json_t *obey_about_port(const char *verb, ModelPort *port)
{
    if (g_str_equal(verb, "port"))
        return report_port(port);
    if (g_str_equal(verb, "judge"))
        return report_verdict(model_end_port(port));
    if (g_str_equal(verb, "cut") && port->peer)
        model_cut(port);
    else if (g_str_equal(verb, "mend") && port->peer)
        model_mend(port);
    else if (g_str_equal(verb, "off"))
        model_power_off(port->node);
    else if (g_str_equal(verb, "on"))
        model_power_on(port->node);
    else
        return complain("no such command, or no cable");
    return json_object();
}

static json_t *obey(Model *model, const char *verb, const char *place)
{
    if (g_str_equal(verb, "status"))
        return report_status(model);
    if (g_str_equal(verb, "rejoin"))
        return rejoin(model);
    ModelPort *port =
        place ? model_find_port(model, place) : model_default_port(model_node(model, 0));
    return port ? obey_about_port(verb, port) : complain("no such port");
}

void command_run(Model *model, const char *line)
{
    g_auto(GStrv) words = g_strsplit(line, " ", 2);
    json_t *report = words[0] ? obey(model, words[0], words[1]) : complain("no command");
    json_dumpf(report, stdout, 0);
    json_decref(report);
    putchar('\n');
    fflush(stdout);
}
