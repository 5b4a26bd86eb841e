/* A fabric of switches and adapters that is as strict as real hardware, on virtual time. What
 * happens in it depends on its seed and its inputs alone. Tests may read every member. */
#pragma once

#include <glib.h>

#include "base/clock.h"
#include "model/fields.h"
#include "model/rules.h"

typedef struct Model Model;
typedef struct ModelNode ModelNode;
typedef struct ModelPort ModelPort;
typedef struct ModelHost ModelHost;

enum { MODEL_MAX_PKEYS = 128, MODEL_MAX_PORTS = 254 };

typedef struct {
    uint32_t seed;
    Micros hop_time;      /* to cross one link */
    Micros agent_time;    /* for a node's agent to serve one SMP; it serves one at a time */
    unsigned queue_depth; /* SMPs that a switch's agent holds, the one in service among them */
    bool lids_from_file;  /* ports start with the topology file's LIDs, and not with none */
} ModelOptions;

/* Four is the shallowest queue that OpenSM's default window cannot overflow. */
#define MODEL_DEFAULTS                                                                             \
    ((ModelOptions){.seed = 1, .hop_time = 1, .agent_time = 100, .queue_depth = 4})

typedef enum {
    SPEED_SDR,
    SPEED_DDR,
    SPEED_QDR,
    SPEED_FDR,
    SPEED_EDR,
    SPEED_HDR,
    SPEED_NDR,
    SPEED_XDR,
} ModelSpeed;

typedef enum {
    NODE_HEALTHY,
    NODE_MUTE,           /* answers no SMP */
    NODE_DROPS_WRITES,   /* answers a Get, and neither applies nor answers a Set */
    NODE_HIDES_WRITES,   /* applies a Set and does not answer it */
    NODE_REFUSES_WRITES, /* answers a Set with "bad value" */
    NODE_BABBLES,        /* applies nothing, and answers with good status and random data */
} ModelHealth;

struct ModelPort {
    ModelNode *node;
    unsigned number;
    uint64_t guid;   /* end ports only */
    ModelPort *peer; /* the cable's other end, whether or not the link is up */
    bool cut;        /* the cable is broken */
    unsigned lanes;
    ModelSpeed speed;
    uint8_t info[IB_SMP_DATA_SIZE]; /* PortInfo */
    uint8_t *pkeys;                 /* P_KeyTable; NULL while it is as the factory left it */

    bool change_unread;       /* its link went up or down since its PortInfo was last read */
    bool activated_itself;    /* on a data packet, and no manager has seen that yet */
    unsigned reregistered_in; /* 0, or 1 + n_managers as it was at its last ClientReregister */
    bool has_manager;         /* issm is held */
    bool has_sent_own_trap;   /* software on it has, with a TID that the agent does not know */
    Timer training, lease;
    GSList *files, *traps;
    ModelHost *host;
};

struct ModelNode {
    Model *model;
    unsigned index; /* in model->nodes */
    char *name;     /* its id in the topology file */
    char description[IB_SMP_DATA_SIZE + 1];
    bool is_switch, enhanced_port0;
    uint64_t guid, system_guid;
    unsigned vendor, device;
    unsigned n_ports;
    ModelPort *ports; /* 0 to n_ports; only a switch has a port 0 */

    bool powered;
    unsigned boots;
    ModelHealth health;
    unsigned queued;
    Micros busy_until;
    uint64_t n_requests;

    uint8_t switch_info[IB_SMP_DATA_SIZE];
    GByteArray *lft;    /* as far as it has been written */
    GHashTable *blocks; /* every other table, by attribute and modifier */
};

/* An SMP that a node's agent has just served. */
typedef struct {
    const ModelPort *sender;
    ModelPort *entry; /* the port that it came in by */
    bool is_set;
    unsigned attribute, modifier, status;
    const uint8_t *data; /* of the response */
} ModelAccess;

/* Each is the chance that it happens to a packet. */
typedef struct {
    double lost, late, repeated, garbled;
} ModelNoise;

typedef struct {
    uint64_t requests, sets, table_blocks; /* SMPs: those sent, and those applied */
    uint64_t overflows, timeouts, traps, key_violations, sa_resends, path_resends;
} ModelCounts;

struct Model {
    Clock *clock;
    ModelOptions options;
    GRand *random;
    GPtrArray *nodes;
    GHashTable *by_name;
    ModelCounts counts;

    /* Tests set these at any time. */
    ModelNoise noise;
    bool waived[N_MODEL_RULES]; /* at first, only RULE_TRANSIENT_LOOP */
    void (*observe)(void *observer, const ModelAccess *access);
    void *observer;

    GPtrArray *breach_texts; /* the first few, each "RULE: PLACE: CAUSE" */
    Micros excused_until;

    GQueue packets; /* in flight */
    unsigned n_agents, n_managers, n_trap_ids;
};

/* The clock must be virtual, and outlive the model. */
Model *model_new(Clock *clock, const ModelOptions *options);
/* Every file on its ports must have been closed. */
void model_free(Model *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Model, model_free)

/* To build a fabric: add nodes, adjust their GUIDs and their ports' speeds, add cables, start. */
ModelNode *model_add_node(Model *model, const char *name, bool is_switch, unsigned n_ports);
void model_add_cable(ModelPort *a, ModelPort *b);
/* Powers every node on, with each link in Init. */
void model_start(Model *model);

/* Builds and starts the fabric that the text describes, in ibnetdiscover's or ibsim's format. */
bool model_read_topology(Model *model, const char *text, GError **error);
Model *model_load(Clock *clock, const char *path, const ModelOptions *options, GError **error);

void model_run_for(Model *model, Micros duration);

static inline ModelNode *model_node(const Model *model, unsigned index)
{
    return g_ptr_array_index(model->nodes, index);
}

/* "NODE" or "NODE:PORT", where NODE is an id or a description. Without a number, the port that a
 * program on that node would open. NULL if there is none. */
ModelPort *model_find_port(const Model *model, const char *text);
ModelPort *model_default_port(const ModelNode *node);
/* Every port in turn, starting from NULL. */
ModelPort *model_next_port(const Model *model, const ModelPort *port);

static inline unsigned model_port_get(const ModelPort *port, enum MAD_FIELDS field)
{
    return field_get(port->info, field);
}

/* The port that holds this one's LID and keys: itself, or its switch's port 0. */
static inline ModelPort *model_end_port(const ModelPort *port)
{
    return &port->node->ports[port->node->is_switch ? 0 : port->number];
}

static inline bool model_is_end_port(const ModelPort *port)
{
    return model_end_port(port) == port;
}

static inline bool model_is_base_port0(const ModelPort *port)
{
    return port->number == 0 && !port->node->enhanced_port0;
}

static inline unsigned model_lid(const ModelPort *port)
{
    return model_port_get(model_end_port(port), IB_PORT_LID_F);
}

/* A base port 0 counts as Active, whatever it shows. */
static inline LinkState model_state(const ModelPort *port)
{
    return model_is_base_port0(port) ? LINK_ACTIVE : model_port_get(port, IB_PORT_STATE_F);
}

bool model_owns_lid(const ModelPort *port, unsigned lid);
/* The link's data rate, in units of 100 Mb/s. */
unsigned model_link_rate(const ModelPort *port);
/* What the switch does with a packet for this LID: a port number, or WIRE_NO_ROUTE. */
unsigned model_route(const ModelNode *node, unsigned lid);
bool model_multicasts_to(const ModelPort *port, unsigned mlid);
/* The lane on which a packet of this service level leaves by out. */
unsigned tables_lane(const ModelPort *in, const ModelPort *out, unsigned sl);
unsigned model_pkey_cap(const ModelPort *port);
unsigned model_pkey(const ModelPort *port, unsigned index);
/* The index of the key of that partition, preferring a full membership; -1 if there is none. */
int model_find_pkey(const ModelPort *port, unsigned pkey);

/* Follows the forwarding tables from an end port, asking cross before each link, which is named by
 * the port that sends. Returns the port by which the owner of lid was entered, or NULL. */
typedef bool ModelCrossing(ModelPort *out, void *data);
ModelPort *model_follow(ModelPort *from, unsigned lid, ModelCrossing *cross, void *data);

const char *model_rule_name(ModelRule rule);
/* Records a breach, unless the rule is waived or excused. Returns false. */
bool model_breach(const ModelPort *where, ModelRule rule, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* The first breach as "RULE: PLACE: CAUSE", or NULL if there has been none. */
const char *model_first_breach(const Model *model);
