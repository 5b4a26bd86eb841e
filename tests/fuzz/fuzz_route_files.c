#include "fuzz.h"

#include "plan/plan.h"
#include "unit/layout.h"

/* Whatever the file says, a small torus gets verified routes. Its switches are 0x10, 0x30 and so
 * on. */
static void route_by(RouteOptions *options)
{
    g_autoptr(Layout) layout = layout_torus(1, 4, 3, 1, 1);
    for (size_t node = 0; node < layout->nodes->len; node++)
        layout_node(layout, node)->guid = (node + 1) << 4;
    g_autoptr(Snapshot) snap = layout_snapshot(layout);
    g_autoptr(LidMap) lids = lid_map_new();
    g_autoptr(Router) router = router_new();
    PlanRequest request = {.snap = snap, .machine.n_threads = 1, .options = options};
    g_autoptr(Plan) plan = plan_make(&request, lids, router, NULL);
    g_assert(plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = fuzz_file(data, size);
    const RouteSettings settings[] = {
        {.torus_config = path},
        {"tree", .root_guid_file = path, .io_guid_file = path, .guid_routing_order_file = path},
        {"tree", .cn_guid_file = path},
        {"dor", .hop_weights_file = path, .port_search_ordering_file = path},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(RouteOptions) options = route_options_load(&settings[i], &error);
        if (options)
            route_by(options);
        else
            g_assert(g_utf8_validate(error->message, -1, NULL));
    }
    return 0;
}
