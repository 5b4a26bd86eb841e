#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/quantity.h"
#include "base/text.h"
#include "gridengine/caller.h"
#include "gridengine/commands.h"
#include "queue/berth.h"
#include "queue/places.h"

/* The places in a line that are used by name. */
enum {
    OWNER = 3,
    NAME = 4,
    ID = 5,
    START = 9,
    WALL = 13,
    USER = 14,
    SYSTEM = 15,
    PROJECT = 31,
    TASK = 35,
    CPU = 36,
    MEMORY = 37,
    IO = 38,
    IO_WAIT = 40,
    N_FIELDS = 45,
};

typedef enum {
    WORD,
    COUNT,
    UNLESS_ZERO,
    DATE,
    FAILED,
    STATUS,
    WHOLE_SECONDS,
    TIME,
    BYTES,
    KIBIBYTES,
    GIBIBYTES,
    GIB_SECONDS
} Unit;

static const struct {
    const char *key;
    int field;
    Unit unit;
} columns[] = {
    {"qname", 0, WORD},
    {"hostname", 1, WORD},
    {"group", 2, WORD},
    {"owner", OWNER, WORD},
    {"project", PROJECT, WORD},
    {"department", 32, WORD},
    {"jobname", NAME, WORD},
    {"jobnumber", ID, COUNT},
    {"taskid", TASK, UNLESS_ZERO},
    {"account", 6, WORD},
    {"priority", 7, COUNT},
    {"qsub_time", 8, DATE},
    {"start_time", START, DATE},
    {"end_time", 10, DATE},
    {"granted_pe", 33, WORD},
    {"slots", 34, COUNT},
    {"failed", 11, FAILED},
    {"exit_status", 12, STATUS},
    {"ru_wallclock", WALL, WHOLE_SECONDS},
    {"ru_utime", USER, TIME},
    {"ru_stime", SYSTEM, TIME},
    {"ru_maxrss", 16, KIBIBYTES},
    {"ru_ixrss", 17, BYTES},
    {"ru_ismrss", 18, BYTES},
    {"ru_idrss", 19, BYTES},
    {"ru_isrss", 20, BYTES},
    {"ru_minflt", 21, COUNT},
    {"ru_majflt", 22, COUNT},
    {"ru_nswap", 23, COUNT},
    {"ru_inblock", 24, COUNT},
    {"ru_oublock", 25, COUNT},
    {"ru_msgsnd", 26, COUNT},
    {"ru_msgrcv", 27, COUNT},
    {"ru_nsignals", 28, COUNT},
    {"ru_nvcsw", 29, COUNT},
    {"ru_nivcsw", 30, COUNT},
    {"cpu", CPU, TIME},
    {"mem", MEMORY, GIB_SECONDS},
    {"io", IO, GIBIBYTES},
    {"iow", IO_WAIT, TIME},
    {"maxvmem", 42, BYTES},
    {"arid", 43, UNLESS_ZERO},
    {"ar_sub_time", 44, UNLESS_ZERO},
    {"category", 39, WORD},
};

static const int summed[] = {WALL, USER, SYSTEM, CPU, MEMORY, IO, IO_WAIT};

typedef struct {
    const char *job, *owner, *project, *tasks, *days, *file;
    TaskRange range;
    json_t *records; /* for --json */
    unsigned n_found;
    double totals[G_N_ELEMENTS(summed)];
} Query;

static const char *failure_gloss(Failure failed)
{
    switch (failed) {
    case FAILED_BEFORE_JOB:
        return ": before job";
    case FAILED_LOST:
        return ": before writing exit_status";
    case FAILED_RESCHEDULING:
        return ": rescheduling";
    case FAILED_OUTPUT:
        return ": opening input/output file";
    case FAILED_FOLDER:
        return ": changing into working directory";
    case FAILED_APPLICATION:
        return ": rescheduling on application error";
    case FAILED_LIMIT:
        return ": qmaster enforced h_rt, h_cpu, or h_vmem limit";
    case FAILED_SIGNAL:
        return ": assumedly after job";
    default:
        return "";
    }
}

static double in_base_unit(const char *text, Unit unit)
{
    double scale = unit == KIBIBYTES ? 1024 : unit >= GIBIBYTES ? (double)MIB(1024) : 1;
    return g_ascii_strtod(text, NULL) * scale;
}

static void print_value(const char *text, Unit unit)
{
    double value = in_base_unit(text, unit);
    int code = (int)CLAMP(value, 0, 255);
    if (unit == WORD || (unit == UNLESS_ZERO && value == 0))
        printf("%-20s\n", unit == WORD ? text : "undefined");
    else if (unit == DATE)
        puts(format_time(LONG_DATE, g_ascii_strtoll(text, NULL, 10)).text);
    else if (unit == FAILED)
        printf("%-3d %s\n", code, failure_gloss((Failure)code));
    else if (unit == STATUS && code > 128 && code < 128 + 32)
        printf("%-20d (%s)\n", code, strsignal(code - 128));
    else if (unit == WHOLE_SECONDS || unit == TIME)
        printf("%.*fs\n", unit == TIME ? 3 : 0, value);
    else if (unit >= BYTES)
        printf("%sB%s\n", format_bytes(value, 3).text, unit == GIB_SECONDS ? "s" : "");
    else
        printf("%-20.0f\n", value);
}

static json_t *json_value(const char *text, Unit unit)
{
    double value = in_base_unit(text, unit);
    if (unit == WORD)
        return json_string(text);
    return unit == TIME || !(value >= 0 && value < 1e18) ? json_real(value)
                                                         : json_integer((json_int_t)value);
}

static void report(Query *query, char **fields)
{
    json_t *record = query->records ? json_object() : NULL;
    if (record)
        json_array_append_new(query->records, record);
    else
        puts("==============================================================");
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        g_autofree char *text = text_printable(fields[columns[i].field], -1);
        if (record) {
            json_object_set_new(record, columns[i].key, json_value(text, columns[i].unit));
        } else {
            printf("%-13s", columns[i].key);
            print_value(text, columns[i].unit);
        }
    }
}

static bool matches(const Query *query, char **fields)
{
    unsigned task = (unsigned)strtoul(fields[TASK], NULL, 10);
    return (!query->job || strcmp(query->job, fields[ID]) == 0 ||
            fnmatch(query->job, fields[NAME], 0) == 0) &&
           (!query->owner || fnmatch(query->owner, fields[OWNER], 0) == 0) &&
           (!query->project || fnmatch(query->project, fields[PROJECT], 0) == 0) &&
           (!query->tasks || task_range_has(query->range, task)) &&
           (!query->days || g_ascii_strtod(fields[START], NULL) >=
                                (double)time(NULL) - g_ascii_strtod(query->days, NULL) * 86400);
}

static void consider(Query *query, char *line)
{
    char *fields[N_FIELDS];
    for (int i = 0; i < N_FIELDS; i++)
        fields[i] = strsep(&line, ":");
    if (!fields[N_FIELDS - 1] || *fields[0] == '#' || !matches(query, fields))
        return;
    query->n_found++;
    for (size_t i = 0; i < G_N_ELEMENTS(summed); i++)
        query->totals[i] += g_ascii_strtod(fields[summed[i]], NULL);
    if (query->job || query->records)
        report(query, fields);
}

static int search(Query *query, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return errno == ENOENT && !query->file ? 0 : complain(1, "%s: %s", path, g_strerror(errno));
    /* Most lines lack the id or the name, and need not be split. */
    const char *clue = query->job && !strpbrk(query->job, "*?[\\") ? query->job : "";
    g_autofree char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;)
        if (strstr(line, clue))
            consider(query, g_strchomp(line));
    fclose(file);
    return 0;
}

static char *find_file(void)
{
    json_auto_t *status = daemon_ask(WORDS("status"), NULL);
    if (!status)
        return NULL;
    g_autofree char *root = g_strcompress(json_string_value(reply_member(status, "sge_root")));
    return place_of_accounting(root);
}

static void print_totals(const double *totals)
{
    g_autofree char *rule = g_strnfill(112, '=');
    printf("Total System Usage\n%13s %13s %13s %13s %18s %18s %18s\n%s\n", "WALLCLOCK", "UTIME",
           "STIME", "CPU", "MEMORY", "IO", "IOW", rule);
    for (size_t i = 0; i < G_N_ELEMENTS(summed); i++)
        printf("%s%*.*f", i ? " " : "", i < 4 ? 13 : 18, i ? 3 : 0, totals[i]);
    putchar('\n');
}

static const char **value_of_flag(Query *query, const char *flag)
{
    const char **values[] = {&query->job,   &query->owner, &query->project,
                             &query->tasks, &query->days,  &query->file};
    int index = flag_index(flag, "joPtdf");
    return index < 0 ? NULL : values[index];
}

int qacct_main(char **words, bool json)
{
    json_auto_t *records = json ? json_array() : NULL;
    Query query = {.records = records};
    for (; *words; words++) {
        const char **value = value_of_flag(&query, *words);
        if (!value)
            return refuse_flag(*words);
        *value = words[1] && *words[1] != '-' ? *++words : "*";
    }
    if (query.tasks && !task_range_parse(query.tasks, &query.range, NULL))
        return refuse_flag(query.tasks);
    g_autofree char *path = query.file ? g_strdup(query.file) : find_file();
    if (!path || search(&query, path))
        return EXIT_FAILURE;
    if (query.job && !query.n_found) {
        g_autofree char *job = text_printable(query.job, -1);
        fprintf(stderr, "error: job %s %s not found\n", g_ascii_isdigit(*job) ? "id" : "name", job);
        return EXIT_FAILURE;
    }
    if (records)
        print_json(json_incref(records));
    else if (!query.job)
        print_totals(query.totals);
    return EXIT_SUCCESS;
}
