#include <string.h>

#include "gridengine/caller.h"
#include "gridengine/commands.h"
#include "gridengine/flags.h"

/* Leaves room for one more request, and for escapes. */
enum { BATCH_BYTES = LONGEST_REQUEST / 4 };

/* The job's request once the flags are applied; NULL, having said why, if they cannot be. */
static char *altered_request(const json_t *job, char **words, const Submission *trial)
{
    g_autoptr(GError) error = NULL;
    g_auto(Submission) s = submission_new(shown_request(job), trial);
    s.altering = true;
    if (submission_read_words(&s, words, &error))
        return request_encode(s.request, PART_PUBLIC);
    submission_refuse(error);
    return NULL;
}

/* Empties the batch. Returns whether anything failed. */
static bool send_batch(GPtrArray *batch)
{
    json_auto_t *reply = daemon_ask(WORDS("alter"), list_words(batch));
    g_ptr_array_set_size(batch, 0);
    print_remarks(stderr, "qalter: warning: ", reply, "warnings");
    fputs(reply_text(reply), stdout);
    return print_remarks(stdout, "", reply, "refusals") || !reply;
}

/* Many at a time, since each call waits for the disk. */
static bool alter_all(const json_t *jobs, char **words, const Submission *trial)
{
    g_autoptr(GPtrArray) batch = list_new();
    bool failed = false;
    for (size_t i = 0, n_bytes = 0; i < json_array_size(jobs); i++) {
        char *request = altered_request(json_array_get(jobs, i), words, trial);
        failed |= !request;
        if (request) {
            n_bytes = (batch->len ? n_bytes : 0) + strlen(request);
            g_ptr_array_add(batch, request);
        }
        if (batch->len && (batch->len == MOST_ALTERATIONS || n_bytes > BATCH_BYTES))
            failed |= send_batch(batch);
    }
    return (batch->len && send_batch(batch)) || failed;
}

/* Jobs may be named before the flags or after them. */
int qalter_main(char **words, bool json G_GNUC_UNUSED)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) selectors = list_new();
    if (g_strcmp0(words[0], "-h") == 0 && words[1])
        return (strpbrk(words[1], "uos") ? qhold_main : qrls_main)(words + 2, false);
    for (; *words && **words != '-'; words++)
        list_add_items(selectors, *words);
    g_auto(Submission) trial = submission_new(request_new(), NULL);
    trial.altering = true;
    char **rest = submission_read_words(&trial, words, &error);
    if (!rest)
        return submission_refuse(error);
    bool has_flags = rest != words;
    for (; *rest; rest++)
        list_add_items(selectors, *rest);
    if (!selectors->len || !has_flags)
        return complain(EXIT_FAILURE, "give the options to change, and the jobs");

    json_auto_t *reply = daemon_ask(WORDS("show", "own"), list_words(selectors));
    const json_t *jobs = reply_member(reply, "jobs"), *unknown = reply_member(reply, "unknown");
    int status = !reply || json_array_size(unknown);
    for (size_t i = 0; i < json_array_size(unknown); i++)
        printf("denied: job \"%s\" does not exist\n",
               json_string_value(json_array_get(unknown, i)));
    submission_print_warnings(&trial);
    return alter_all(jobs, words, &trial) || status;
}
