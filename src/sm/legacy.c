#include "sm/legacy.h"

#include <string.h>

#include "sa/dump.h"
#include "sa/groups.h"
#include "sm/discovery.h"

/* Each part is in the format of its own file, and ends with a NUL. */
enum { PART_HOLD, PART_LIDS, PART_REGISTRY, N_PARTS };

static void append_part(GString *text, GString *part)
{
    g_string_append_len(text, part->str, (gssize)part->len + 1);
    g_string_free(part, TRUE);
}

static uint64_t version(void *data)
{
    const Legacy *legacy = data;
    return legacy->hold->revision + legacy->lids->version + legacy->registry->version;
}

static GBytes *pack(void *data)
{
    const Legacy *legacy = data;
    GString *text = g_string_new(NULL);
    append_part(text, hold_format(legacy->hold));
    append_part(text, g_string_new(legacy->lids->text));
    GString *registry = legacy->registry_text ? g_string_new(legacy->registry_text)
                                              : registry_dump(legacy->registry);
    if (text->len + registry->len >= MIRROR_MOST_BYTES) {
        log_line(legacy->election->subnet->log, LEVEL_ERROR,
                 "Standbys are told of no groups or services, since those take over %d MiB",
                 MIRROR_MOST_BYTES >> 20);
        g_string_truncate(registry, 0);
    }
    append_part(text, registry);
    return g_string_free_to_bytes(text);
}

static bool split(GBytes *text, const char **parts)
{
    size_t size;
    const char *rest = g_bytes_get_data(text, &size);
    for (size_t i = 0; i < N_PARTS; i++) {
        size_t length = size ? strnlen(rest, size) : 0;
        if (length == size)
            return false;
        parts[i] = rest;
        rest += length + 1;
        size -= length + 1;
    }
    return true;
}

static char *dump_registry(const Legacy *legacy)
{
    return g_string_free(registry_dump(legacy->registry), FALSE);
}

static void take_hold(Legacy *legacy, const char *text, bool is_contest)
{
    const Subnet *subnet = legacy->election->subnet;
    g_autoptr(GError) error = NULL;
    bool was_on = legacy->hold->is_on;
    if (!hold_adopt(legacy->hold, text, is_contest, &error))
        log_line(subnet->log, LEVEL_ERROR, "The master's hold and drains: %s", error->message);
    if (legacy->hold->is_on != was_on)
        log_line(subnet->log, LEVEL_MILESTONE, "Hold is %s, as at the master",
                 was_on ? "off" : "on");
}

/* When two masters meet, the one that has more to lose keeps its LIDs and MLIDs. */
static void unpack(void *data, GBytes *text)
{
    Legacy *legacy = data;
    const char *parts[N_PARTS];
    if (!split(text, parts))
        return;
    bool is_contest = legacy->election->state == SM_MASTER;
    take_hold(legacy, parts[PART_HOLD], is_contest);
    lid_store_adopt(legacy->lids, parts[PART_LIDS],
                    !is_contest || strlen(parts[PART_LIDS]) > strlen(legacy->lids->text));

    g_autofree char *ours = is_contest ? dump_registry(legacy) : NULL;
    if (ours && strlen(ours) >= strlen(parts[PART_REGISTRY]))
        return;
    g_free(legacy->registry_text);
    legacy->registry_text = g_strdup(parts[PART_REGISTRY]);
    group_census_clear(&legacy->election->census);
}

void legacy_init(Legacy *legacy, Election *election, Hold *hold, LidStore *lids, Registry *registry)
{
    *legacy = (Legacy){election, hold, lids, .registry = registry};
    election->mirror.version = version;
    election->mirror.pack = pack;
    election->mirror.unpack = unpack;
    election->mirror.data = legacy;
}

void legacy_clear(Legacy *legacy)
{
    g_free(legacy->registry_text);
}

/* The administrator vouches for that file, whoever has been master. */
static bool holds_sa_db_file(const Legacy *legacy)
{
    return legacy->election->subnet->config->sa_db_file && !legacy->has_reigned;
}

void legacy_step_down(Legacy *legacy)
{
    if (!legacy->registry_text && (legacy->has_reigned || holds_sa_db_file(legacy)))
        legacy->registry_text = dump_registry(legacy);
    registry_clear(legacy->registry);
    legacy->lids->is_renumbering = false;
}

/* Our host may have rebooted, and so have lost its LID. */
static bool another_was_last(const Legacy *legacy)
{
    const Election *election = legacy->election;
    Lid ours =
        election->own_lid ? election->own_lid : lid_map_find(legacy->lids->map, election->own_guid);
    return discovery_count_masters(&election->subnet->inventory, LID_NONE) &&
           !discovery_is_named_master(&election->subnet->inventory, ours);
}

void legacy_inherit(Legacy *legacy, bool was_master)
{
    Log *log = legacy->election->subnet->log;
    g_autoptr(GArray) counted = g_steal_pointer(&legacy->election->census.groups);
    g_autofree char *text = g_steal_pointer(&legacy->registry_text);
    g_autoptr(GError) error = NULL;
    if (text && !registry_load(legacy->registry, text, &error))
        log_line(log, LEVEL_ERROR,
                 "Groups return only as hosts join again, since the last master's were unreadable: "
                 "%s",
                 error->message);
    bool is_stale = !text && (!was_master || !legacy->has_reigned) && another_was_last(legacy);
    if ((counted || is_stale) && !holds_sa_db_file(legacy)) {
        if (g_tree_nnodes(groups_all(legacy->registry->groups)))
            log_line(log, LEVEL_INFO,
                     "Our own groups and services are dropped: another manager has been master");
        registry_clear(legacy->registry);
    }
    for (size_t i = 0; counted && i < counted->len; i++)
        groups_restore(legacy->registry->groups, g_array_index(counted, GroupRecord, i).bytes);
    legacy->has_reigned = true;
}
