#include "gridengine/qstat.h"

#include <string.h>
#include <unistd.h>

#include "gridengine/caller.h"
#include "gridengine/commands.h"
#include "proc/identity.h"
#include "queue/resources.h"

typedef struct {
    const char *id, *slots, *state, *name, *owner, *tasks;
    double priority;
    int64_t time;
    bool is_running;
} Row;

typedef struct {
    Form form;
    const char *users, *jobs, *states, *grouping, *queues; /* as given; any queue is ours */
    bool full, with_names;
    char *queue;
    unsigned n_rows;
    bool in_pending;
} Listing;

static Row parse_row(char *line)
{
    Row row = {.id = strsep(&line, " ")};
    row.priority = (strtod(strsep(&line, " "), NULL) + 1024) / 2048;
    row.time = strtoll(strsep(&line, " "), NULL, 10);
    row.slots = strsep(&line, " ");
    row.state = strsep(&line, " ");
    row.name = strsep(&line, " ");
    row.owner = strsep(&line, "/");
    row.tasks = line;
    row.is_running = g_str_has_suffix(row.state, "r");
    row.priority = *row.state == 'h' ? 0 : row.priority;
    return row;
}

static bool is_wanted(const Listing *listing, const Row *row)
{
    const char *letters = row->is_running ? "ar" : *row->state == 'h' ? "aph" : "ap";
    return strpbrk(listing->states, letters);
}

/* Cut to a number of characters, and padded to it. */
static void print_column(const char *text, int width)
{
    int length = (int)MIN(g_utf8_strlen(text, -1), width);
    printf("%.*s%*s", (int)(g_utf8_offset_to_pointer(text, length) - text), text,
           width - length + 1, "");
}

static void print_text_row(const Listing *listing, const Row *row)
{
    if (!listing->full && !listing->n_rows) {
        puts("job-ID  prior   name       user         state submit/start at     queue          "
             "                slots ja-task-ID ");
        print_rule('-', 113);
    }
    printf("%7s %.5f ", row->id, row->priority);
    print_column(row->name, 10);
    print_column(row->owner, 12);
    printf("%-5s %s ", row->state, format_time("%m/%d/%Y %H:%M:%S", row->time).text);
    if (!listing->full)
        print_column(row->is_running ? listing->queue : "", 30);
    printf("%5s %s\n", row->slots, *row->tasks ? row->tasks : "       ");
    if (listing->with_names)
        printf("       Full jobname:     %s\n", row->name);
}

static void print_xml_row(const Listing *listing, const Row *row)
{
    printf("    <job_list state=\"%s\">\n      <JB_job_number>%s</JB_job_number>\n"
           "      <JAT_prio>%.5f</JAT_prio>\n",
           row->is_running ? "running" : "pending", row->id, row->priority);
    print_element(3, "JB_name", row->name);
    print_element(3, "JB_owner", row->owner);
    const char *tag = row->is_running ? "JAT_start_time" : "JB_submission_time";
    printf("      <state>%s</state>\n      <%s>%s</%s>\n      <queue_name>%s</queue_name>\n"
           "      <slots>%s</slots>\n",
           row->state, tag, format_time("%FT%T", row->time).text, tag,
           row->is_running ? listing->queue : "", row->slots);
    if (*row->tasks)
        print_element(3, "tasks", row->tasks);
    puts("    </job_list>");
}

static void begin_pending(Listing *listing)
{
    if (listing->in_pending)
        return;
    listing->in_pending = true;
    if (listing->form == FORM_XML) {
        puts("  </queue_info>\n  <job_info>");
    } else if (listing->form == FORM_TEXT && listing->full) {
        putchar('\n');
        print_rule('#', 76);
        puts(" - PENDING JOBS - PENDING JOBS - PENDING JOBS - PENDING JOBS - PENDING JOBS");
        print_rule('#', 76);
    }
}

static void print_row(Listing *listing, const Row *row)
{
    if (!row->is_running)
        begin_pending(listing);
    if (listing->form == FORM_JSON)
        print_json_item(json_pack("{s:I, s:s, s:s, s:s, s:I, s:I, s:s?}", "id",
                                  strtoll(row->id, NULL, 10), "name", row->name, "owner",
                                  row->owner, "state", row->state, "since", (json_int_t)row->time,
                                  "slots", strtoll(row->slots, NULL, 10), "tasks",
                                  *row->tasks ? row->tasks : NULL),
                        listing->n_rows);
    else
        (listing->form == FORM_XML ? print_xml_row : print_text_row)(listing, row);
    listing->n_rows++;
}

static void print_each_task(Listing *listing, Row row)
{
    g_auto(GStrv) ranges = g_strsplit(row.tasks, ",", 0);
    char number[16];
    TaskRange range;
    row.tasks = number;
    for (char **text = ranges; *text && task_range_parse(*text, &range, NULL); text++) {
        for (unsigned task = range.first; task <= range.last; task += range.step) {
            g_snprintf(number, sizeof number, "%u", task);
            print_row(listing, &row);
        }
    }
}

static int print_queue(const Listing *listing, bool as_cluster)
{
    json_auto_t *status = daemon_ask(WORDS("status"), NULL);
    json_int_t slots = json_integer_value(reply_member(status, "slots"));
    json_int_t used = json_integer_value(reply_member(status, "slots_used"));
    g_autofree char *counts = g_strdup_printf("0/%lld/%lld", used, slots);
    double load = 0;
    if (!status)
        return EXIT_FAILURE;
    getloadavg(&load, 1);
    puts(as_cluster
             ? "CLUSTER QUEUE                   CQLOAD   USED    RES  AVAIL  TOTAL aoACDS  cdsuE  "
             : "queuename                      qtype resv/used/tot. load_avg arch          states");
    print_rule('-', as_cluster ? 80 : 81);
    if (as_cluster)
        printf("%-30s %7.2f %6lld %6d %6lld %6lld %6d %6d \n", QUEUE_NAME, load / (double)slots,
               used, 0, MAX(slots - used, 0), slots, 0, 0);
    else
        printf("%-30.30s BIP   %-14s %-8.2f %-13s \n", listing->queue, counts, load, QUEUE_ARCH);
    return EXIT_SUCCESS;
}

static int list(Listing *listing)
{
    json_auto_t *reply =
        daemon_ask(WORDS("list", listing->users ?: identity_user_name(geteuid())), NULL);
    if (!reply || (listing->full && listing->form == FORM_TEXT && print_queue(listing, false)))
        return EXIT_FAILURE;
    if (listing->form == FORM_XML)
        puts(XML_HEADING "<job_info>\n  <queue_info>");
    g_autofree char *text = g_strdup(reply_text(reply));
    for (char *rest = text, *line; *(line = strsep(&rest, "\n"));) {
        Row row = parse_row(line);
        if (is_wanted(listing, &row) && strchr(listing->grouping, 'd') && *row.tasks)
            print_each_task(listing, row);
        else if (is_wanted(listing, &row))
            print_row(listing, &row);
    }
    if (listing->form == FORM_XML) {
        begin_pending(listing);
        puts("  </job_info>\n</job_info>");
    }
    if (listing->form == FORM_JSON)
        print_json_end(listing->n_rows);
    return EXIT_SUCCESS;
}

static bool read_switch(Listing *listing, const char *word)
{
    listing->full |= strcmp(word, "-f") == 0;
    listing->with_names |= strcmp(word, "-r") == 0;
    listing->form = strcmp(word, "-xml") == 0 ? FORM_XML : listing->form;
    return g_strv_contains(WORDS("-f", "-r", "-xml", "-ne", "-t"), word);
}

static const char **value_of_flag(Listing *listing, const char *flag)
{
    const char **values[] = {&listing->users, &listing->jobs, &listing->states, &listing->grouping,
                             &listing->queues};
    int index = flag_index(flag, "ujsgq");
    return index < 0 ? NULL : values[index];
}

int qstat_main(char **words, bool json)
{
    g_autofree char *queue = g_strconcat(QUEUE_NAME "@", g_get_host_name(), NULL);
    Listing listing = {json ? FORM_JSON : FORM_TEXT, .states = "a", .grouping = "", .queue = queue};
    for (; *words; words++) {
        const char **value = value_of_flag(&listing, *words);
        /* The jobs of -j may come after -xml, or not at all. */
        if (value && words[1] && *words[1] != '-')
            *value = *++words;
        else if (value == &listing.jobs || (listing.jobs && **words != '-'))
            listing.jobs = value ? "*" : *words;
        else if (!read_switch(&listing, *words))
            return refuse_flag(*words);
    }
    if (listing.jobs)
        return qstat_show_jobs(listing.jobs, listing.form);
    return strchr(listing.grouping, 'c') ? print_queue(&listing, true) : list(&listing);
}
