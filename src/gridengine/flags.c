#include "gridengine/flags.h"

#include <string.h>
#include <time.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "gridengine/caller.h"
#include "queue/resources.h"

enum { LONGEST_FILE = 1 << 20, MOST_FILES = 32, MOST_WARNINGS = 100, EXIT_BAD_VALUE = 7 };

typedef struct Flag Flag;
typedef bool Reader(Submission *s, const Flag *flag, char **values, GError **error);

struct Flag {
    const char *name;
    const char *usage; /* a word for each value */
    Reader *read;      /* NULL: accepted, to no effect */
    size_t offset;     /* in the request, or in the submission if is_own */
    bool is_own, submit_only;
    const char *help;
};

static void *field_of(Submission *s, const Flag *flag)
{
    return G_STRUCT_MEMBER_P(flag->is_own ? (void *)s : s->request, flag->offset);
}

#define READER(name)                                                                               \
    static bool name(Submission *s G_GNUC_UNUSED, const Flag *flag G_GNUC_UNUSED,                  \
                     char **values G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)

READER(read_switch)
{
    *(int64_t *)field_of(s, flag) = strcmp(flag->name, "hard") != 0;
    return true;
}

READER(read_yes_no)
{
    g_autofree char *word = g_ascii_strdown(values[0], -1);
    bool yes = g_strv_contains(WORDS("y", "yes"), word);
    *(int64_t *)field_of(s, flag) = yes != (strcmp(flag->name, "shell") == 0);
    return yes || g_strv_contains(WORDS("n", "no"), word) ||
           error_set(error, ERR_INVALID, "it takes y or n");
}

static bool parse_number(const char *text, int64_t min, int64_t *number, GError **error)
{
    return g_ascii_string_to_signed(text, 10, min, G_MAXINT, number, NULL) ||
           error_set(error, ERR_INVALID, "\"%s\" is not a number%s%s", text,
                     min == 1 ? " from 1 up" : "",
                     strchr(text, '$') ? "; directives do not expand shell variables" : "");
}

READER(read_number)
{
    return parse_number(values[0], G_MININT, field_of(s, flag), error);
}

READER(read_text)
{
    text_replace(field_of(s, flag), values[0]);
    return true;
}

READER(read_name)
{
    if (g_ascii_isdigit(*values[0]))
        return error_set(error, ERR_DENIED,
                         "denied: \"%s\" is not a valid object name (cannot start with a digit)",
                         values[0]);
    if (strchr(values[0], '/'))
        return error_set(error, ERR_LIMIT, "argument to -N option must not contain /");
    return read_text(s, flag, values, error);
}

/* [HOST]:PATH is Grid Engine's form. A colon after anything but this machine's name is kept. */
READER(read_path)
{
    const char *path = values[0], *colon = strchr(path, ':');
    g_autofree char *host = colon ? g_strndup(path, (size_t)(colon - path)) : NULL;
    if (host && g_strv_contains(WORDS("", "localhost", g_get_host_name()), host))
        path = colon + 1;
    text_replace(field_of(s, flag), path);
    return *path || error_set(error, ERR_INVALID, "the path is empty");
}

READER(read_cwd)
{
    g_free(s->request->folder);
    s->request->folder = g_get_current_dir();
    return true;
}

READER(read_holds)
{
    GPtrArray *holds = *(GPtrArray **)field_of(s, flag);
    if (s->altering)
        g_ptr_array_set_size(holds, 0);
    if (strcmp(values[0], "NONE") != 0)
        list_add_items(holds, values[0]);
    return holds->len <= MOST_SELECTORS ||
           error_set(error, ERR_LIMIT, "the limit for -%s is %d jobs", flag->name, MOST_SELECTORS);
}

READER(read_variables)
{
    g_autoptr(GPtrArray) items = list_new();
    list_add_items(items, values[0]);
    for (unsigned i = 0; i < items->len; i++) {
        const char *item = items->pdata[i];
        char *variable =
            strchr(item, '=') ? g_strdup(item) : g_strconcat(item, "=", g_getenv(item), NULL);
        g_ptr_array_add(s->request->environment, variable);
        s->variable_bytes += variable_size(variable);
        if (!request_check_variables(s->variable_bytes, error))
            return false;
    }
    return true;
}

/* N, N-M, N- or -M. */
static bool parse_slots(Request *request, const char *text, GError **error)
{
    g_auto(GStrv) ends = g_strsplit(text, "-", 2);
    if (!ends[0])
        return error_set(error, ERR_INVALID, "the number of slots is empty");
    const char *last = ends[1] ?: ends[0];
    request->max_slots = MOST_SLOTS;
    return parse_number(*ends[0] ? ends[0] : "1", 1, &request->min_slots, error) &&
           (!*last || parse_number(last, 1, &request->max_slots, error));
}

READER(read_parallel)
{
    text_replace(&s->request->parallel, values[0]);
    return parse_slots(s->request, values[1], error);
}

static bool add_resource(Submission *s, const char *item, GError **error)
{
    GPtrArray *all = s->request->resources;
    g_autofree char *name = g_strndup(item, strcspn(item, "="));
    const char *value = item + strlen(name);
    if (g_strv_contains(WORDS("slots", "s"), name) && *value)
        return parse_slots(s->request, value + 1, error);
    const ResourceKind *kind = resource_find(name);
    g_autofree char *start = g_strconcat(kind ? kind->name : name, "=", NULL);
    for (unsigned i = all->len; i-- > 0;)
        if (g_str_has_prefix(all->pdata[i], start))
            g_ptr_array_remove_index(all, i);
    g_ptr_array_add(all, g_strconcat(start, *value ? value + 1 : "true", NULL));
    return request_check_resources(all->len, error);
}

READER(read_resources)
{
    g_autoptr(GPtrArray) items = list_new();
    list_add_items(items, values[0]);
    if (s->soft && s->warnings->len < MOST_WARNINGS)
        g_ptr_array_add(s->warnings,
                        g_strdup_printf("the soft request \"%s\" has no effect: there is one queue",
                                        values[0]));
    for (unsigned i = 0; i < items->len && !s->soft; i++)
        if (!add_resource(s, items->pdata[i], error))
            return false;
    return true;
}

READER(read_tasks)
{
    TaskRange range;
    if (!task_range_parse(values[0], &range, error))
        return false;
    s->request->first_task = range.first;
    s->request->last_task = range.last;
    s->request->task_step = range.step;
    return true;
}

/* [[CC]YY]MMDDhhmm[.SS] */
READER(read_start)
{
    size_t length = strcspn(values[0], ".");
    g_autofree char *format = g_strconcat(length == 12   ? "%Y"
                                          : length == 10 ? "%y"
                                                         : "",
                                          "%m%d%H%M", values[0][length] ? ".%S" : "", NULL);
    time_t now = time(NULL);
    struct tm when;
    localtime_r(&now, &when);
    when.tm_sec = 0;
    when.tm_isdst = -1;
    const char *end = strptime(values[0], format, &when);
    s->request->start_after = mktime(&when);
    return (end && !*end && length >= 8) ||
           error_set(error, ERR_INVALID, "it takes [[CC]YY]MMDDhhmm[.SS]");
}

READER(read_verification)
{
    s->verify = g_strv_contains(WORDS("v", "p"), values[0]);
    return g_strv_contains(WORDS("e", "w", "n", "v", "p"), values[0]) ||
           error_set(error, ERR_INVALID, "it takes e, w, n, v or p");
}

READER(read_clear)
{
    request_free(s->request);
    s->request = request_new();
    s->export_all = s->soft = false;
    return true;
}

READER(read_file)
{
    return submission_read_file(s, values[0], error);
}

#define IN(field) .offset = offsetof(Request, field)
#define OWN(field) .offset = offsetof(Submission, field), .is_own = true
#define ONCE .submit_only = true

static const Flag flags[] = {
    {"@", "FILE", read_file, .help = "read options from a file"},
    {"a", "DATE", read_start, .help = "start no sooner than [[CC]YY]MMDDhhmm[.SS]"},
    {"A", "ACCOUNT", read_text, IN(account), .help = "name an account in the record"},
    {"b", "y|n", read_yes_no, IN(binary), ONCE, .help = "run a command, not a script"},
    {"binding", "HOW", read_text, IN(binding), .help = "choose cores, within the job's slots"},
    {"C", "PREFIX", read_text, OWN(prefix), ONCE, .help = "begin directives with this, not #$"},
    {"clear", "", read_clear, ONCE, .help = "forget the options so far"},
    {"cwd", "", read_cwd, .help = "run in the current folder, not the home"},
    {"e", "PATH", read_path, IN(errors), .help = "append standard error here"},
    {"h", "", read_switch, IN(hold), ONCE, .help = "hold the job until qrls"},
    {"hard", "", read_switch, OWN(soft), .help = "later -l are requirements"},
    {"hold_jid", "JOBS", read_holds, IN(holds), .help = "wait for these ids, names or patterns"},
    {"hold_jid_ad", "JOBS", read_holds, IN(task_holds), .help = "wait for arrays, task by task"},
    {"i", "PATH", read_path, IN(input), .help = "read standard input from here"},
    {"j", "y|n", read_yes_no, IN(merge), .help = "merge standard error into standard output"},
    {"l", "NAME=VALUE,...", read_resources, .help = "ask for resources; qconf -sc lists them"},
    {"N", "NAME", read_name, IN(name), .help = "name the job"},
    {"notify", "", read_switch, IN(notify), .help = "send USR2 a minute before a kill"},
    {"now", "y|n", read_yes_no, IN(now), ONCE, .help = "start at once or not at all"},
    {"o", "PATH", read_path, IN(output), .help = "append standard output here"},
    {"p", "PRIORITY", read_number, IN(priority), .help = "-1023 to 1024; higher starts sooner"},
    {"P", "PROJECT", read_text, IN(project), .help = "name a project in the record"},
    {"pe", "NAME N[-M]", read_parallel, .help = "ask for slots; any name will do"},
    {"r", "y|n", read_yes_no, IN(rerun), .help = "run again if the machine stops under it"},
    {"S", "SHELL", read_path, IN(shell), .help = "interpret the script with this, whatever its #!"},
    {"shell", "y|n", read_yes_no, IN(no_shell), .help = "let a shell parse the command of -b y"},
    {"soft", "", read_switch, OWN(soft), .help = "later -l are wishes, which have no effect"},
    {"sync", "y|n", read_yes_no, IN(sync), ONCE, .help = "wait, and exit with the job's status"},
    {"t", "N[-M[:STEP]]", read_tasks, ONCE, .help = "make an array of tasks"},
    {"tc", "N", read_number, IN(max_running), .help = "run at most N tasks at once"},
    {"terse", "", read_switch, OWN(terse), ONCE, .help = "print the id alone"},
    {"v", "NAME[=VALUE],...", read_variables, ONCE, .help = "export these variables"},
    {"V", "", read_switch, OWN(export_all), ONCE, .help = "export all variables"},
    {"verify", "", read_switch, OWN(verify), ONCE, .help = "check the job, and do not submit it"},
    {"w", "e|w|n|v|p", read_verification, ONCE, .help = "v and p are as -verify"},
    {"wd", "FOLDER", read_path, IN(folder), .help = "run in this folder"},
    {"ac", "CONTEXT", .read = NULL},
    {"c", "WHEN", .read = NULL},
    {"dc", "CONTEXT", .read = NULL},
    {"js", "SHARE", .read = NULL},
    {"m", "WHEN", .read = NULL},
    {"M", "ADDRESS", .read = NULL},
    {"masterq", "QUEUES", .read = NULL},
    {"q", "QUEUES", .read = NULL},
    {"R", "y|n", .read = NULL},
    {"sc", "CONTEXT", .read = NULL},
    {0},
};

void submission_print_flags(void)
{
    g_autoptr(GString) idle = g_string_new(NULL);
    for (const Flag *flag = flags; flag->name; flag++) {
        g_autofree char *usage = g_strconcat("-", flag->name, " ", flag->usage, NULL);
        if (flag->read)
            printf("  %-22s %s\n", usage, flag->help);
        else
            g_string_append_printf(idle, " -%s", flag->name);
    }
    printf("Accepted, to no effect:%s\n", idle->str);
}

static char **read_flag(Submission *s, char **words, GError **error)
{
    const Flag *flag = flags;
    char **values = words + 1;
    while (flag->name && strcmp(flag->name, words[0] + 1) != 0)
        flag++;
    if (!flag->name || (s->altering && flag->submit_only)) {
        error_set(error, ERR_NOT_FOUND, "invalid option argument \"%s\"; see %s -help", words[0],
                  g_get_prgname());
        return NULL;
    }
    /* Every job is bound and gets SGE_BINDING, so the three instances are one. */
    if (strcmp(flag->name, "binding") == 0 && *values &&
        g_strv_contains(WORDS("set", "env", "pe"), *values))
        values++;
    unsigned n_values = !*flag->usage ? 0 : strchr(flag->usage, ' ') ? 2 : 1;
    if (n_values && (!values[0] || !values[n_values - 1])) {
        error_set(error, ERR_NOT_FOUND, "%s must be followed by %s", words[0], flag->usage);
        return NULL;
    }
    if (!flag->read || flag->read(s, flag, values, error))
        return values + n_values;
    if (error_is(*error, ERR_INVALID))
        g_prefix_error(error, "invalid option argument \"%s %s\": ", words[0], values[0]);
    return NULL;
}

char **submission_read_words(Submission *s, char **words, GError **error)
{
    while (words && *words && **words == '-' && (*words)[1]) {
        if (strcmp(*words, "--") == 0)
            return words + 1;
        words = read_flag(s, words, error);
    }
    return words;
}

/* Quotes group, and an unclosed one is dropped. A word that begins with # ends the line. */
static GPtrArray *split_line(const char *line)
{
    GPtrArray *words = list_new();
    while (*(line += strspn(line, " \t")) && *line != '#') {
        GString *word = g_string_new(NULL);
        for (char quote = 0; *line && (quote || !g_ascii_isspace(*line)); line++) {
            if (*line == quote || (!quote && strchr("\"'", *line)))
                quote = quote ? 0 : *line;
            else
                g_string_append_c(word, *line);
        }
        line += *line != 0;
        g_ptr_array_add(words, g_string_free(word, FALSE));
    }
    return words;
}

bool submission_read_lines(Submission *s, const char *text, const char *prefix, const char *source,
                           GError **error)
{
    g_autofree char *copy = g_strdup(text);
    for (Lines lines = {.rest = copy}; *lines.rest;) {
        /* Before the line loses its blanks, since an indented directive is none. */
        bool has_prefix = g_str_has_prefix(lines.rest, prefix);
        const char *line = lines_next(&lines);
        if (!has_prefix)
            continue;
        g_autoptr(GPtrArray) words = split_line(line + strnlen(line, strlen(prefix)));
        char **rest = submission_read_words(s, list_words(words), error);
        /* A line such as "#$HOME/bin/old" is a command that has been commented out. */
        bool is_comment = *prefix && words->len && *(char *)words->pdata[0] != '-';
        if (rest && *rest && !is_comment)
            error_set(error, ERR_NOT_FOUND, "\"%s\" is not an option", *rest);
        if (*error) {
            g_prefix_error(error, "%s:%u: ", source, lines.number);
            return false;
        }
    }
    return true;
}

bool submission_read_file(Submission *s, const char *path, GError **error)
{
    if (++s->n_files_read > MOST_FILES)
        return error_set(error, ERR_LIMIT,
                         "the limit is %d files of options; does one name itself?", MOST_FILES);
    char *text = g_hash_table_lookup(s->files, path);
    if (!text && (text = file_read_text(path, LONGEST_FILE, error)))
        g_hash_table_insert(s->files, g_strdup(path), text);
    return text && submission_read_lines(s, text, "", path, error);
}

Submission submission_new(Request *request, const Submission *earlier)
{
    return (Submission){
        request, .warnings = list_new(),
        .files = earlier ? g_hash_table_ref(earlier->files)
                         : g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
}

void submission_clear(Submission *submission)
{
    request_free(submission->request);
    g_ptr_array_unref(submission->warnings);
    g_hash_table_unref(submission->files);
    g_free(submission->prefix);
}

int submission_refuse_job(const char *reason)
{
    g_autofree char *printable = text_printable(reason, -1);
    fprintf(stderr, "Unable to run job: %s\nExiting.\n", printable);
    return EXIT_FAILURE;
}

int submission_refuse(const GError *error)
{
    if (error_is(error, ERR_DENIED))
        return submission_refuse_job(error->message);
    return complain(error_is(error, ERR_INVALID) ? EXIT_BAD_VALUE : EXIT_BAD_FLAG, "%s",
                    error->message);
}

void submission_print_warnings(const Submission *s)
{
    for (unsigned i = 0; i < s->warnings->len; i++)
        complain(0, "warning: %s", (const char *)s->warnings->pdata[i]);
}
