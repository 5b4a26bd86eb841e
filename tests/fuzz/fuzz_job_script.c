#include "fuzz.h"

#include <string.h>

#include "gridengine/flags.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *script = g_strndup(size ? (const char *)data : "", size);
    g_autoptr(GError) error = NULL;
    g_auto(Submission) submission = submission_new(request_new(), NULL);
    g_set_prgname("qsub");
    /* -@ would open any file of this machine. */
    if (!submission_read_lines(&submission, g_strdelimit(script, "@", '_'), "#$", "script", &error))
        return 0;

    g_autofree char *sent = request_encode(submission.request, PART_ALL);
    g_autoptr(Request) received = request_new();
    request_decode(received, sent);
    g_autofree char *stored = request_encode(received, PART_ALL);
    g_assert(strcmp(sent, stored) == 0);
    return 0;
}
