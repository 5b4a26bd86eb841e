#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"
#include "gridengine/caller.h"
#include "gridengine/commands.h"
#include "queue/berth.h"
#include "queue/places.h"

enum { LONGEST_LINE = 1 << 20 };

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
    double earliest_start;
    bool json;
    size_t n_found;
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
    double value = g_ascii_strtod(text, NULL) * scale;
    return isfinite(value) ? value : 0; /* like any other text that is no number */
}

static void print_value(const char *text, Unit unit)
{
    double value = in_base_unit(text, unit);
    int code = (int)CLAMP(value, 0, 255);
    g_autofree char *word = unit == WORD ? text_printable(text, -1) : NULL;
    if (word || (unit == UNLESS_ZERO && value == 0))
        printf("%-20s\n", word ?: "undefined");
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
    g_autofree char *word = unit == WORD ? text_printable(text, -1) : NULL;
    if (word)
        return json_string(word);
    return unit == TIME || !(value >= 0 && value < 1e18) ? json_real(value)
                                                         : json_integer((json_int_t)value);
}

static void print_record(char **fields)
{
    print_rule('=', 62);
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        printf("%-13s", columns[i].key);
        print_value(fields[columns[i].field], columns[i].unit);
    }
}

static json_t *json_record(char **fields)
{
    json_t *record = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        json_object_set_new_nocheck(record, columns[i].key,
                                    json_value(fields[columns[i].field], columns[i].unit));
    return record;
}

static bool matches_job(const Query *query, char **fields)
{
    return !query->job || strcmp(query->job, fields[ID]) == 0 ||
           fnmatch(query->job, fields[NAME], 0) == 0;
}

static bool matches_rest(const Query *query, char **fields)
{
    return (!query->owner || fnmatch(query->owner, fields[OWNER], 0) == 0) &&
           (!query->project || fnmatch(query->project, fields[PROJECT], 0) == 0) &&
           (!query->tasks ||
            task_range_has(query->range, (unsigned)strtoul(fields[TASK], NULL, 10))) &&
           (!query->days || g_ascii_strtod(fields[START], NULL) >= query->earliest_start);
}

/* Cuts so many fields off the start of *rest; false if it has fewer. */
static bool take_fields(char **rest, char **fields, int count)
{
    for (int i = 0; i < count; i++) {
        char *at = fields[i] = *rest;
        if (!at)
            return false;
        while (*at && *at != ':')
            at++;
        *rest = *at ? at + 1 : NULL;
        *at = 0;
    }
    return true;
}

/* Most lines are another job's, which their first few fields show. */
static void consider(Query *query, char *line)
{
    char *fields[N_FIELDS];
    if (*line == '#' || !take_fields(&line, fields, ID + 1) || !matches_job(query, fields) ||
        !take_fields(&line, fields + ID + 1, N_FIELDS - ID - 1) || !matches_rest(query, fields))
        return;
    if (query->json)
        print_json_item(json_record(fields), query->n_found);
    else if (query->job)
        print_record(fields);
    else
        for (size_t i = 0; i < G_N_ELEMENTS(summed); i++)
            query->totals[i] += g_ascii_strtod(fields[summed[i]], NULL);
    query->n_found++;
}

/* The text is whole lines. Those that lack the clue need not even be found. */
static void search_lines(Query *query, const char *clue, char *text, char *end)
{
    for (char *hit; text < end && (hit = memmem(text, (size_t)(end - text), clue, strlen(clue)));) {
        char *before = memrchr(text, '\n', (size_t)(hit - text));
        char *line_end = rawmemchr(hit, '\n');
        *line_end = 0;
        consider(query, before ? before + 1 : text);
        text = line_end + 1;
    }
}

static bool search_file(Query *query, int fd, GError **error)
{
    bool is_plain = query->job && !strpbrk(query->job, "*?[\\");
    g_autofree char *clue = is_plain ? g_strconcat(":", query->job, ":", NULL) : g_strdup("");
    g_autofree char *buffer = g_malloc(LONGEST_LINE + 1);
    bool begun = false;
    for (size_t held = 0; held < LONGEST_LINE;) {
        ssize_t count = read(fd, buffer + held, LONGEST_LINE - held);
        if (count < 0)
            return error_set_errno(error, errno, "cannot be read");
        if (query->file && !begun && memchr(buffer, 0, (size_t)MIN(count, 64)))
            return error_set(error, ERR_INVALID,
                             "it is not text; read a compressed file through -f /dev/stdin");
        if (!begun && memchr(buffer, '\r', (size_t)count) && !memchr(buffer, '\n', (size_t)count))
            return error_set(error, ERR_INVALID,
                             "its lines end in CR alone; tr '\\r' '\\n' mends it");
        begun = true;
        held += (size_t)count;
        if (count == 0)
            buffer[held++] = '\n';
        char *last = memrchr(buffer, '\n', held), *rest = last ? last + 1 : buffer;
        search_lines(query, clue, buffer, rest);
        if (count == 0)
            return true;
        held -= (size_t)(rest - buffer);
        memmove(buffer, rest, held);
    }
    return error_set(error, ERR_LIMIT, "a line is longer than the limit of %d bytes", LONGEST_LINE);
}

/* The queue's own file is missing until a job has ended. */
static bool search(Query *query, const char *path, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return (errno == ENOENT && !query->file) ||
               error_set_errno(error, errno, "cannot be opened");
    bool searched = search_file(query, fd, error);
    close(fd);
    return searched;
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
    printf("Total System Usage\n%13s %13s %13s %13s %18s %18s %18s\n", "WALLCLOCK", "UTIME",
           "STIME", "CPU", "MEMORY", "IO", "IOW");
    print_rule('=', 112);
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

static bool read_days(Query *query)
{
    char *end;
    double days = g_ascii_strtod(query->days, &end);
    query->earliest_start = (double)time(NULL) - days * 86400;
    return !*end && days >= 0;
}

int qacct_main(char **words, bool json)
{
    Query query = {.json = json};
    for (; *words; words++) {
        const char **value = value_of_flag(&query, *words);
        if (!value)
            return refuse_flag(*words);
        *value = words[1] && *words[1] != '-' ? *++words : "*";
    }
    if (query.tasks && !task_range_parse(query.tasks, &query.range, NULL))
        return refuse_flag(query.tasks);
    if (query.days && !read_days(&query))
        return refuse_flag(query.days);
    g_autoptr(GError) error = NULL;
    g_autofree char *path = query.file ? g_strdup(query.file) : find_file();
    if (!path)
        return EXIT_FAILURE;
    if (!search(&query, path, &error))
        return complain(EXIT_FAILURE, "%s: %s", path, error->message);
    if (query.job && !query.n_found) {
        g_autofree char *job = text_printable(query.job, -1);
        fprintf(stderr, "error: job %s %s not found\n", g_ascii_isdigit(*job) ? "id" : "name", job);
        return EXIT_FAILURE;
    }
    if (json)
        print_json_end(query.n_found);
    else if (!query.job)
        print_totals(query.totals);
    return EXIT_SUCCESS;
}
