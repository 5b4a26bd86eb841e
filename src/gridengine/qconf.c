/* The commands that describe the queue itself: qconf, qhost and tacet queue. */
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "gridengine/caller.h"
#include "gridengine/commands.h"
#include "proc/procfs.h"
#include "queue/resources.h"

enum { STOP_PATIENCE_MS = 10000 };

static void print_resources(void)
{
    static const char *const types[] = {"MEMORY", "TIME", "HOST", "RESTRING", "RESTRING"};
    const char *format = "%-19s %-10s %-9s %-5s %-11s %-10s %-8s %s\n";
    printf(format, "#name", "shortcut", "type", "relop", "requestable", "consumable", "default",
           "urgency");
    puts("#--------------------------------------------------------------------------------------");
    for (const ResourceKind *kind = resource_kinds; kind->name; kind++) {
        bool is_amount = kind->type <= TYPE_TIME;
        printf(format, kind->name, kind->shortcut, types[kind->type],
               is_amount ? "<=" : "==", "YES", strcmp(kind->name, "h_vmem") == 0 ? "YES" : "NO",
               kind->type == TYPE_TIME ? "0:0:0"
               : is_amount             ? "0"
                                       : "NONE",
               "0");
    }
    printf(format, "slots", "s", "INT", "<=", "YES", "YES", "1", "1000");
}

static void print_settings(int width, const char *const *pairs)
{
    for (; *pairs; pairs += 2)
        printf("%-*s %s\n", width, pairs[0], pairs[1]);
}

static int print_with_capacity(const char *flag, const char *name)
{
    json_auto_t *status = daemon_ask(WORDS("status"), NULL);
    g_autofree char *slots =
        g_strdup_printf("%lld", json_integer_value(reply_member(status, "slots")));
    g_autofree char *memory =
        g_strdup_printf("h_vmem=%lld", json_integer_value(reply_member(status, "memory_bytes")));
    const char *host = g_get_host_name();
    if (!status)
        return EXIT_FAILURE;
    if (strcmp(flag, "-sp") == 0)
        print_settings(18, WORDS("pe_name", name, "slots", slots, "user_lists", "NONE",
                                 "xuser_lists", "NONE", "start_proc_args", "NONE", "stop_proc_args",
                                 "NONE", "allocation_rule", "$pe_slots", "control_slaves", "FALSE",
                                 "job_is_first_task", "TRUE", "urgency_slots", "min",
                                 "accounting_summary", "TRUE"));
    else if (strcmp(flag, "-sq") == 0)
        print_settings(21,
                       WORDS("qname", name, "hostlist", host, "qtype", "BATCH", "pe_list", "smp",
                             "rerun", "FALSE", "slots", slots, "shell", "/bin/sh",
                             "shell_start_mode", "unix_behavior", "notify", "00:00:60",
                             "complex_values", memory, "h_rt", "INFINITY", "h_vmem", "INFINITY"));
    else
        print_settings(21, WORDS("hostname", host, "complex_values", memory, "processors", slots));
    return EXIT_SUCCESS;
}

int qconf_main(char **words, bool json G_GNUC_UNUSED)
{
    const char *flag = words[0] ?: "";
    if (g_strv_contains(WORDS("-sp", "-sq", "-se"), flag) && words[1])
        return print_with_capacity(flag, words[1]);
    if (strcmp(flag, "-sc") == 0)
        print_resources();
    else if (strcmp(flag, "-sconf") == 0)
        printf("#global:\n%-28s unix_behavior\n%-28s %d\n", "shell_start_mode", "max_aj_tasks",
               MOST_TASKS);
    else if (g_strv_contains(WORDS("-spl", "-sql"), flag))
        puts(flag[2] == 'p' ? "smp" : QUEUE_NAME);
    else if (g_strv_contains(WORDS("-sel", "-ss", "-sh"), flag))
        puts(g_get_host_name());
    else
        return complain(EXIT_FAILURE, "it only shows; see qconf -help. The queue's size is set by "
                                      "TACET_SLOTS and TACET_MEMORY, or tacet-execd's options");
    return EXIT_SUCCESS;
}

static double meminfo_bytes(const char *key)
{
    char text[8192];
    procfs_read_at(AT_FDCWD, "/proc/meminfo", text, sizeof text);
    return (double)procfs_number(text, key) * 1024;
}

/* NCPU and MEMTOT are what the queue grants, since clients size their jobs by them. */
int qhost_main(char **words, bool json)
{
    bool xml = g_strcmp0(*words, "-xml") == 0;
    if (*words && !xml && strcmp(*words, "-ncb") != 0)
        return refuse_flag(*words);
    json_auto_t *status = daemon_ask(WORDS("status"), NULL);
    if (!status)
        return EXIT_FAILURE;
    if (json) {
        print_json(json_incref(json_object_get(status, "result")));
        return EXIT_SUCCESS;
    }
    double load = 0, swap = meminfo_bytes("SwapTotal:");
    getloadavg(&load, 1);
    g_autofree char *cpus =
        g_strdup_printf("%lld", json_integer_value(reply_member(status, "slots")));
    g_autofree char *load_text = g_strdup_printf("%.2f", load);
    ShortText sizes[] = {
        format_bytes(json_number_value(reply_member(status, "memory_bytes")), 1),
        format_bytes(meminfo_bytes("MemTotal:") - meminfo_bytes("MemAvailable:"), 1),
        format_bytes(swap, 1), format_bytes(swap - meminfo_bytes("SwapFree:"), 1)};
    if (xml) {
        const char *const *pair =
            WORDS("arch_string", QUEUE_ARCH, "num_proc", cpus, "load_avg", load_text, "mem_total",
                  sizes[0].text, "mem_used", sizes[1].text, "swap_total", sizes[2].text,
                  "swap_used", sizes[3].text);
        printf(XML_HEADING "<qhost>\n <host name='%s'>\n", g_get_host_name());
        for (; *pair; pair += 2)
            printf("   <hostvalue name='%s'>%s</hostvalue>\n", pair[0], pair[1]);
        return puts(" </host>\n</qhost>") < 0;
    }
    const char *format = "%-23s %-12s %4s %5s %7s %7s %7s %7s\n";
    printf(format, "HOSTNAME", "ARCH", "NCPU", "LOAD", "MEMTOT", "MEMUSE", "SWAPTO", "SWAPUS");
    puts("-------------------------------------------------------------------------------");
    printf(format, "global", "-", "-", "-", "-", "-", "-", "-");
    printf(format, g_get_host_name(), QUEUE_ARCH, cpus, load_text, sizes[0].text, sizes[1].text,
           sizes[2].text, sizes[3].text);
    return EXIT_SUCCESS;
}

/* The daemon ends without a word, so only a refusal is an answer. It is gone on return. */
static int stop_daemon(void)
{
    g_autoptr(Client) client = daemon_reach(false, NULL);
    if (!client)
        return EXIT_SUCCESS;
    json_auto_t *status = client_call(client, (char *[]){"status", NULL}, NULL);
    int process = (int)syscall(SYS_pidfd_open, json_integer_value(reply_member(status, "pid")), 0);
    json_auto_t *reply = client_call(client, (char *[]){"stop", NULL}, NULL);
    if (json_is_false(json_object_get(reply, "ok")))
        return complain(EXIT_FAILURE, "only root may stop the system's queue");
    if (process >= 0)
        poll(&(struct pollfd){.fd = process, .events = POLLIN}, 1, STOP_PATIENCE_MS);
    return EXIT_SUCCESS;
}

int queue_main(char **words, bool json)
{
    if (g_strcmp0(words[0], "stop") == 0 && !words[1])
        return stop_daemon();
    if (g_strcmp0(words[0], "status") != 0 || words[1])
        return complain(EXIT_BAD_FLAG, "give status or stop");
    g_autoptr(GError) error = NULL;
    g_autoptr(Client) client = daemon_reach(false, &error);
    json_auto_t *reply = client ? client_call(client, words, &error) : NULL;
    if (!reply)
        return complain(EXIT_FAILURE, "%s", error->message);
    json_t *status = json_object_get(reply, "result"), *value;
    const char *key;
    if (json) {
        print_json(json_incref(status));
        return EXIT_SUCCESS;
    }
    json_object_foreach(status, key, value)
    {
        g_autofree char *text = json_dumps(value, JSON_ENCODE_ANY);
        printf("%-21s %s\n", key, json_string_value(value) ?: text);
    }
    return EXIT_SUCCESS;
}
