#include "fuzz.h"

#include "stacks/render.h"
#include "stacks/report_json.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Report) report = report_new();
    g_autoptr(GError) error = NULL;
    if (!report_merge_file(report, fuzz_file(data, size), &error))
        return 0;
    report_finish(report);
    g_autoptr(GString) out = g_string_new(NULL);
    render_text(report, out);
    render_folded(report, out);
    render_svg(report, out);
    render_json(report, out);
    g_assert(g_utf8_validate(out->str, (gssize)out->len, NULL));
    return 0;
}
