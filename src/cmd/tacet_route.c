/* tacet route: routes a topology file, or audits another manager's tables, with no fabric. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/text.h"
#include "report/dumps.h"
#include "report/render.h"
#include "report/slurm_topology.h"

enum { EXIT_UNSOUND = 1, EXIT_TROUBLE = 2, MOST_THREADS_UNASKED = 16, MOST_THREADS = 256 };
enum { TO_SVG, TO_SLURM, TO_LFTS, TO_HOST_ORDER, N_OUTPUTS };

typedef struct {
    StudyRequest study;
    int n_vls, n_threads, sl;
    gboolean json;
    const char *outputs[N_OUTPUTS], *dump_folder;
    char **arguments;
} Options;

#define PATH(name, letter, field, help)                                                            \
    {                                                                                              \
        name, letter, 0, G_OPTION_ARG_FILENAME, &o->field, help, "FILE"                            \
    }
#define NUMBER(name, letter, field, help)                                                          \
    {                                                                                              \
        name, letter, 0, G_OPTION_ARG_INT, &o->field, help, "N"                                    \
    }

static GOptionEntry *list_entries(Options *o)
{
    const GOptionEntry entries[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &o->json, "Report in JSON", NULL},
        {"fail", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &o->study.failures,
         "Show the repair after this node or link fails; may be repeated", "NODE[:PORT]"},
        PATH("against", 0, study.earlier_topology,
             "Show what changes on coming from this topology"),
        PATH("check", 0, study.lft_dump,
             "Audit the tables in opensm-lfts.dump, opensm.fdbs or dump_fts's output"),
        PATH("sl2vl", 0, study.vl_dump, "With --check: the switches' SL-to-VL tables"),
        PATH("path-sl", 0, study.path_sls,
             "With --sl2vl: each path's SL, as in ibdiagnet's .psl file"),
        NUMBER("sl", 0, sl, "With --sl2vl: the SL of any other path (0)"),
        PATH("svg", 0, outputs[TO_SVG], "Draw the fabric, coloured by load"),
        PATH("slurm", 0, outputs[TO_SLURM], "Write Slurm's topology.conf"),
        PATH("lfts", 0, outputs[TO_LFTS], "Write the tables as opensm-lfts.dump"),
        PATH("host-order", 0, outputs[TO_HOST_ORDER], "Write the best order of hosts for ranks"),
        {"dump_files_dir", 0, 0, G_OPTION_ARG_FILENAME, &o->dump_folder,
         "Write all of OpenSM's dump files there", "FOLDER"},
        PATH("node-name-map", 0, study.node_name_map, "Names to use in place of descriptions"),
        {"routing_engine", 'R', 0, G_OPTION_ARG_FILENAME, &o->study.routing.routing_engine,
         "As for tacet-sm (auto)", "NAME"},
        PATH("root_guid_file", 'a', study.routing.root_guid_file, "The top switches of a tree"),
        PATH("cn_guid_file", 'u', study.routing.cn_guid_file, "The ports of compute nodes"),
        PATH("io_guid_file", 'G', study.routing.io_guid_file, "The ports of I/O nodes"),
        PATH("guid_routing_order_file", 'X', study.routing.guid_routing_order_file,
             "Ports to route first"),
        PATH("hop_weights_file", 'w', study.routing.hop_weights_file,
             "Weights that make routes shun some ports"),
        PATH("port_search_ordering_file", 'O', study.routing.port_search_ordering_file,
             "The order of a grid's ports"),
        PATH("lfts_file", 'U', study.routing.lfts_file, "The tables that the file engine loads"),
        PATH("torus_config", 0, study.routing.torus_config, "The shape and seeds of a torus"),
        NUMBER("lmc", 'l', study.lmc, "Give each host 2^N LIDs (as in the topology file)"),
        NUMBER("vls", 0, n_vls, "The data lanes that each link has (8)"),
        NUMBER("threads", 0, n_threads, "Threads to use (one for each CPU, up to 16)"),
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &o->arguments, NULL, "TOPOLOGY"},
        {0},
    };
    return g_memdup2(entries, sizeof entries);
}

static void free_values(const GOptionEntry *entries)
{
    for (; entries->long_name; entries++) {
        if (entries->arg == G_OPTION_ARG_FILENAME)
            g_free(*(char **)entries->arg_data);
        else if (entries->arg == G_OPTION_ARG_FILENAME_ARRAY)
            g_strfreev(*(char ***)entries->arg_data);
    }
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat x, y;
    return a && b && stat(a, &x) == 0 && stat(b, &y) == 0 && S_ISREG(x.st_mode) &&
           x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

static bool check_outputs(const Options *o, const GOptionEntry *entries, GError **error)
{
    for (const char *const *output = o->outputs; output < o->outputs + N_OUTPUTS; output++) {
        bool is_taken = is_same_file(*output, o->study.topology);
        for (const GOptionEntry *entry = entries; entry->long_name; entry++)
            is_taken |= entry->arg == G_OPTION_ARG_FILENAME && entry->arg_data != output &&
                        is_same_file(*output, *(char **)entry->arg_data);
        for (const char *const *other = o->outputs; *output && other < output; other++)
            is_taken |= g_strcmp0(*output, *other) == 0;
        if (is_taken)
            return error_set(error, ERR_CONFLICT, "%s is named twice, and would be overwritten",
                             *output);
    }
    return true;
}

static bool check_options(const Options *o, GError **error)
{
    const StudyRequest *study = &o->study;
    if (!o->arguments || o->arguments[1])
        return error_set(error, ERR_INVALID, "give one topology file, or - for standard input");
    if (study->lft_dump &&
        (study->failures || study->earlier_topology || study->routing.routing_engine ||
         o->outputs[TO_HOST_ORDER] || o->dump_folder))
        return error_set(error, ERR_INVALID,
                         "--check routes nothing, so it takes no --fail, --against, -R, "
                         "--host-order or --dump_files_dir");
    if ((study->vl_dump && !study->lft_dump) || ((study->path_sls || o->sl) && !study->vl_dump))
        return error_set(error, ERR_INVALID,
                         "--sl2vl needs --check, and --sl and --path-sl need --sl2vl");
    if (study->lmc < -1 || study->lmc > 7 || o->sl < 0 || o->sl >= N_SERVICE_LEVELS ||
        o->n_vls < 1 || o->n_vls >= N_VLS || o->n_threads < 1 || o->n_threads > MOST_THREADS)
        return error_set(error, ERR_INVALID,
                         "--lmc is from 0 to 7, --sl from 0 to 15, --vls from 1 to 15 and "
                         "--threads from 1 to %d",
                         MOST_THREADS);
    return true;
}

static bool parse_options(Options *o, const GOptionEntry *entries, int argc, char **argv,
                          GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(
        context,
        "Routes the fabric in ibnetdiscover's output as tacet-sm would, and judges the routes.\n"
        "An output of - replaces the report. The status is 1 for lost host pairs or a credit "
        "loop,\n"
        "and 2 for an error.");
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, &argc, &argv, error) || !check_options(o, error))
        return false;
    o->study.topology = o->arguments[0];
    o->study.n_vls = (unsigned)o->n_vls;
    o->study.n_threads = (unsigned)o->n_threads;
    o->study.sl = (unsigned)o->sl;
    return check_outputs(o, entries, error);
}

static bool write_all(const Options *o, const Study *study, GError **error)
{
    DumpSource dumps = {study->plan, NULL};
    const struct {
        Writer *writer;
        const void *source;
    } outputs[N_OUTPUTS] = {[TO_SVG] = {study_write_svg, study},
                            [TO_SLURM] = {slurm_topology_write, study->plan},
                            [TO_LFTS] = {dump_lfts, &dumps},
                            [TO_HOST_ORDER] = {dump_host_order, &dumps}};
    bool wants_report = true;
    for (size_t i = 0; i < N_OUTPUTS; i++) {
        if (o->outputs[i] &&
            !output_write(o->outputs[i], outputs[i].writer, outputs[i].source, error))
            return false;
        wants_report &= g_strcmp0(o->outputs[i], "-") != 0;
    }
    if (o->dump_folder && g_mkdir_with_parents(o->dump_folder, 0777) < 0)
        return error_set_errno(error, errno, "cannot make %s", o->dump_folder);
    return (!o->dump_folder || dumps_write(o->dump_folder, DUMP_ALL, &dumps, NULL, error)) &&
           (!wants_report ||
            output_write("-", o->json ? study_write_json : study_write_text, study, error));
}

int main(int argc, char **argv)
{
    g_set_prgname("tacet route");
    Options options = {.study.lmc = -1,
                       .n_vls = MAX_LANES,
                       .n_threads = (int)MIN(g_get_num_processors(), MOST_THREADS_UNASKED)};
    g_autofree GOptionEntry *entries = list_entries(&options);
    g_autoptr(GError) error = NULL;
    g_autoptr(Study) study = parse_options(&options, entries, argc, argv, &error)
                                 ? study_make(&options.study, &error)
                                 : NULL;
    if (study)
        study_try_patterns(study, options.study.n_threads);
    bool is_written = study && write_all(&options, study, &error);
    free_values(entries);
    if (is_written)
        return study_is_sound(study) ? EXIT_SUCCESS : EXIT_UNSOUND;
    g_autofree char *message = text_printable(error->message, -1);
    fprintf(stderr, "tacet route: %s\n", message);
    return EXIT_TROUBLE;
}
