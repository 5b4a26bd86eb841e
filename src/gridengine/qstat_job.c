/* qstat -j */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "gridengine/caller.h"
#include "gridengine/qstat.h"
#include "queue/berth.h"

typedef struct {
    Form form;
    json_t *object;
} Sheet;

/* A fact with no text is left out, and in XML so is one with no tag. */
static void put(Sheet *sheet, const char *key, const char *tag, const char *text)
{
    if (!text || !*text)
        return;
    g_autofree char *printable = text_printable(text, -1);
    g_autofree char *label = g_strconcat(key, *key ? ":" : "", NULL);
    if (sheet->form == FORM_JSON)
        json_object_set_new(sheet->object, key, json_string(printable));
    else if (sheet->form == FORM_TEXT)
        printf("%-27s %s\n", label, printable);
    else if (tag)
        print_element(3, tag, text);
}

G_GNUC_PRINTF(4, 5)
static void put_formatted(Sheet *sheet, const char *key, const char *tag, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    put(sheet, key, tag, text);
}

static void put_number(Sheet *sheet, const char *key, const char *tag, int64_t number)
{
    if (sheet->form == FORM_JSON)
        json_object_set_new(sheet->object, key, json_integer(number));
    else
        put_formatted(sheet, key, tag, "%" PRId64, number);
}

static void put_list(Sheet *sheet, const char *key, const GPtrArray *list)
{
    g_autofree char *text = list_join(list, ",");
    put(sheet, key, NULL, text);
}

static void put_path(Sheet *sheet, const char *key, const char *path)
{
    if (path)
        put_formatted(sheet, key, NULL, "%s%s", sheet->form == FORM_TEXT ? "NONE:NONE:" : "", path);
}

static void put_size(Sheet *sheet, const Request *r)
{
    if (r->parallel)
        put_formatted(sheet, "parallel environment", "JB_pe",
                      r->min_slots == r->max_slots ? "%s range: %" PRId64
                                                   : "%s range: %" PRId64 "-%" PRId64,
                      r->parallel, r->min_slots, r->max_slots);
    if (request_is_array(r))
        put_formatted(sheet, "job-array tasks", NULL, "%" PRId64 "-%" PRId64 ":%" PRId64,
                      r->first_task, r->last_task, r->task_step);
    if (r->max_running)
        put_number(sheet, "maximum concurrency", NULL, r->max_running);
    put(sheet, "binding", NULL, r->binding ?: "NONE");
}

static void put_request(Sheet *sheet, Request *r)
{
    g_autofree char *program = r->command->len ? g_ptr_array_steal_index(r->command, 0) : NULL;
    put_number(sheet, "job_number", "JB_job_number", r->id);
    if (sheet->form == FORM_TEXT)
        put(sheet, "submission_time", NULL, format_time(LONG_DATE, r->submitted).text);
    else
        put_number(sheet, "submission_time", "JB_submission_time", r->submitted);
    put(sheet, "owner", "JB_owner", r->owner);
    put_number(sheet, "uid", "JB_uid", r->uid);
    put(sheet, "group", "JB_group", r->group);
    put_number(sheet, "gid", "JB_gid", r->gid);
    put(sheet, "sge_o_home", NULL, r->home);
    put(sheet, "sge_o_path", NULL, r->path);
    put(sheet, "sge_o_shell", NULL, r->login_shell);
    put(sheet, "sge_o_workdir", NULL, r->submit_folder);
    put(sheet, "sge_o_host", NULL, g_get_host_name());
    put(sheet, "account", "JB_account", r->account ?: "sge");
    put(sheet, "cwd", "JB_cwd", r->folder);
    put_path(sheet, "stderr_path_list", r->errors);
    put(sheet, "merge", NULL, r->merge ? "y" : NULL);
    put_list(sheet, "hard resource_list", r->resources);
    put(sheet, "notify", NULL, r->notify ? "TRUE" : "FALSE");
    put(sheet, "job_name", "JB_job_name", r->name);
    put_path(sheet, "stdout_path_list", r->output);
    put_path(sheet, "stdin_path_list", r->input);
    if (r->priority)
        put_number(sheet, "priority", NULL, r->priority);
    if (r->shell)
        put_formatted(sheet, "shell_list", NULL, "NONE:%s", r->shell);
    put_list(sheet, "env_list", r->environment);
    put_list(sheet, "job_args", r->command);
    put(sheet, "script_file", "JB_script_file", program);
    put_list(sheet, "jid_predecessor_list (req)", r->holds);
    put_list(sheet, "jid_predecessor_list", r->after);
    put_list(sheet, "ja_ad_predecessor_list", r->after_tasks);
    put(sheet, "project", "JB_project", r->project);
    put_size(sheet, r);
}

static double number_in(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static void put_of_task(Sheet *sheet, const char *key, const json_t *task, const char *text)
{
    g_autofree char *label = g_strdup_printf("%-10s %4.0f", key, number_in(task, "task"));
    put(sheet, label, NULL, text);
}

static void put_usage(Sheet *sheet, const json_t *task)
{
    int64_t cpu = (int64_t)number_in(task, "cpu_seconds");
    g_autofree char *usage = g_strdup_printf(
        "cpu=%02" PRId64 ":%02" PRId64 ":%02" PRId64
        ", mem=%.5f GB s, io=%.5f GB, vmem=%s, maxvmem=%s",
        cpu / 3600, cpu / 60 % 60, cpu % 60, gibibytes(number_in(task, "byte_seconds")),
        gibibytes(number_in(task, "io_bytes")),
        format_bytes(number_in(task, "memory_bytes"), 3).text,
        format_bytes(number_in(task, "peak_memory_bytes"), 3).text);
    put_of_task(sheet, "usage", task, usage);
    put_of_task(sheet, "binding", task, json_string_value(json_object_get(task, "cpus")));
    put_of_task(sheet, "note", task, json_string_value(json_object_get(task, "note")));
}

static void print_xml_usage(const json_t *task)
{
    const struct {
        const char *name;
        double value;
    } figures[] = {{"cpu", number_in(task, "cpu_seconds")},
                   {"mem", gibibytes(number_in(task, "byte_seconds"))},
                   {"io", gibibytes(number_in(task, "io_bytes"))},
                   {"vmem", number_in(task, "memory_bytes")},
                   {"maxvmem", number_in(task, "peak_memory_bytes")}};
    printf("        <ulong_sublist>\n          <JAT_task_number>%.0f</JAT_task_number>\n"
           "          <JAT_scaled_usage_list>\n",
           number_in(task, "task"));
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        printf("            <scaled><UA_name>%s</UA_name><UA_value>%f</UA_value></scaled>\n",
               figures[i].name, figures[i].value);
    puts("          </JAT_scaled_usage_list>\n        </ulong_sublist>");
}

static void print_job(const json_t *job, Form form)
{
    g_autoptr(Request) request = shown_request(job);
    const json_t *running = json_object_get(job, "running");
    const json_t *reasons = json_object_get(job, "waits_for");
    Sheet sheet = {form, NULL};
    puts(form == FORM_XML ? "    <element>"
                          : "==============================================================");
    put_request(&sheet, request);
    if (form == FORM_XML)
        puts("      <JB_ja_tasks>");
    for (size_t i = 0; i < json_array_size(running); i++) {
        if (form == FORM_XML)
            print_xml_usage(json_array_get(running, i));
        else
            put_usage(&sheet, json_array_get(running, i));
    }
    if (form == FORM_XML)
        puts("      </JB_ja_tasks>");
    put(&sheet, "error reason    1", "QIM_message",
        json_string_value(json_object_get(job, "error")));
    for (size_t i = 0; i < json_array_size(reasons); i++)
        put(&sheet, i ? "" : "scheduling info", "MES_message",
            json_string_value(json_array_get(reasons, i)));
    if (form == FORM_XML)
        puts("    </element>");
}

static void print_as_json(json_t *jobs)
{
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        Sheet sheet = {FORM_JSON, json_array_get(jobs, i)};
        g_autoptr(Request) request = shown_request(sheet.object);
        json_object_del(sheet.object, "request");
        put_request(&sheet, request);
        print_json_item(json_incref(sheet.object), i);
        json_object_clear(sheet.object);
    }
    print_json_end(json_array_size(jobs));
}

static int print_unknown(const json_t *unknown, Form form)
{
    fputs(form == FORM_XML ? XML_HEADING "<unknown_jobs >\n" : "Following jobs do not exist: \n",
          form == FORM_XML ? stdout : stderr);
    for (size_t i = 0; i < json_array_size(unknown); i++) {
        const char *name = json_string_value(json_array_get(unknown, i));
        if (form == FORM_XML)
            print_element(2, "ST_name", name);
        else
            fprintf(stderr, "%s%s", i ? ", " : "", name);
    }
    fputs(form == FORM_XML ? "</unknown_jobs>\n" : "\n", form == FORM_XML ? stdout : stderr);
    return form != FORM_XML;
}

int qstat_show_jobs(const char *list, Form form)
{
    g_autoptr(GPtrArray) selectors = list_new();
    list_add_items(selectors, list);
    json_auto_t *reply = daemon_ask(WORDS("show", "anyones"), list_words(selectors));
    json_t *jobs = reply_member(reply, "jobs");
    if (!json_array_size(jobs))
        return reply ? print_unknown(reply_member(reply, "unknown"), form) : EXIT_FAILURE;
    if (form == FORM_JSON) {
        print_as_json(jobs);
        return EXIT_SUCCESS;
    }
    if (form == FORM_XML)
        puts(XML_HEADING "<detailed_job_info>\n  <djob_info>");
    for (size_t i = 0; i < json_array_size(jobs); i++)
        print_job(json_array_get(jobs, i), form);
    if (form == FORM_XML)
        puts("  </djob_info>\n</detailed_job_info>");
    return EXIT_SUCCESS;
}
