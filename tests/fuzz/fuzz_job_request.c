#include "fuzz.h"

#include "queue/accounting.h"
#include "queue/demand.h"
#include "queue/workplace.h"

/* Whatever the daemon would admit must do for a shepherd, and make one line of 45 fields. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    g_autoptr(Request) request = request_new();
    Demand demand;
    unsigned n_cores;
    request_decode(request, text);
    text_replace(&request->owner, "ann");
    text_replace(&request->group, "users");
    if (!request_check(request, NULL) || !demand_read(request, &demand, NULL) ||
        (request->binding && !binding_count_cores(request->binding, &n_cores, NULL)))
        return 0;

    Assignment assignment = {1, request_tasks(request).first, demand.min_slots, false};
    g_auto(Workplace) workplace = workplace_plan(request, &assignment, "/state");
    g_assert(workplace.command[0]);
    g_autofree char *line = accounting_line(request, 1, demand.min_slots, &(RunRecord){0});
    g_auto(GStrv) fields = g_strsplit_set(line, ":\n", 0);
    g_assert(g_strv_length(fields) == 45 + 1);
    return 0;
}
