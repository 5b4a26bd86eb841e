/* Whatever is read must be routed, judged and drawn, and must read back from what is saved. */
#include "fuzz.h"

#include "fabric/topology_file.h"
#include "report/render.h"
#include "report/slurm_topology.h"
#include "report/topology_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    StudyRequest request = {
        .topology = fuzz_file(data, size), .lmc = -1, .n_vls = 2, .n_threads = 1};
    g_autoptr(Study) study = study_make(&request, &error);
    if (!study) {
        g_assert(g_str_has_prefix(error->message, request.topology));
        return 0;
    }
    if (size % 64 == 0) /* seldom, since it is slow */
        study_try_patterns(study, 1);
    g_autoptr(GString) text = g_string_new(NULL);
    Output out = {.text = text, .fd = -1};
    study_write_text(&out, study);
    study_write_json(&out, study);
    study_write_svg(&out, study);
    slurm_topology_write(&out, study->plan);
    g_assert(g_utf8_validate(text->str, -1, NULL));

    g_string_truncate(text, 0);
    topology_text_write(&out, study->plan);
    g_autoptr(Snapshot) again =
        topology_file_read(fuzz_file((uint8_t *)text->str, text->len), NULL);
    g_assert(again && again->n_ports == study->plan->snap->n_ports);
    for (PortId id = 0; id < again->n_ports; id++)
        g_assert(again->ports[id].peer == study->plan->snap->ports[id].peer);
    return 0;
}
