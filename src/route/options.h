/* What an administrator has said about routing, with its files read. Never changes once loaded. */
#pragma once

#include "fabric/lft_dump.h"
#include "route/guid_list.h"
#include "route/torus_file.h"

typedef enum { ENGINE_AUTO, ENGINE_TREE, ENGINE_GRAPH, ENGINE_GRID, ENGINE_FILE } Engine;
const char *engine_name(Engine engine);

/* For a list of names, ours, OpenSM's or NVIDIA's, between commas or blanks. */
bool engine_names_check(const char *names, GError **error);

/* Under OpenSM's keys; any may be NULL. */
typedef struct {
    const char *routing_engine;
    const char *root_guid_file, *cn_guid_file, *io_guid_file, *guid_routing_order_file;
    const char *hop_weights_file, *port_search_ordering_file;
    const char *lfts_file;
    const char *torus_config;
    bool torus_config_may_be_absent; /* as at its usual place */
} RouteSettings;

typedef struct {
    Engine engine; /* for the first name that can be served */
    char *reason;  /* how the names led to it, or NULL if there is nothing to tell */
    GuidList *roots, *compute, *io, *order, *hop_weights, *port_order; /* any may be NULL */
    TorusFile *torus; /* without one, the grid engine routes by the order of ports */
    LftDump *tables;
    GPtrArray *warnings; /* of text */
    char *fingerprint;   /* differs if anything above does */
} RouteOptions;

/* The caller owns the result; NULL means *error names the file, the line and the cause. */
RouteOptions *route_options_load(const RouteSettings *settings, GError **error);
RouteOptions *route_options_ref(RouteOptions *options);
void route_options_unref(RouteOptions *options);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RouteOptions, route_options_unref)

/* Whether both ask for the same routes. Either may be NULL, which asks for nothing. */
bool route_options_equal(const RouteOptions *a, const RouteOptions *b);
