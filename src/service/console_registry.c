/* Listing what hosts have registered: groups, services, alias GUIDs and subscriptions. */
#include "service/console.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/text.h"
#include "sa/aliases.h"
#include "sa/groups.h"
#include "sa/services.h"
#include "sa/subscriptions.h"

/* Starts the list under key. NULL, having failed the reply, if we are not master. */
static const Registry *begin_list(const Service *service, const char *key, Reply *reply)
{
    if (!console_require_plan(service, reply))
        return NULL;
    reply_set(reply, key, json_array());
    return service->manager->registry;
}

static void end_list(const char *key, Reply *reply)
{
    if (!json_array_size(json_object_get(reply->result, key)))
        reply_line(reply, "There are no %s.", key);
    reply_send(reply);
}

static const char *describe_port(const Registry *registry, Guid guid)
{
    const Port *port = registry->context ? registry_find_port(registry, guid) : NULL;
    return port ? port_node(registry->context->plan->snap, port)->description : "(absent)";
}

static json_t *list_members(const Registry *registry, const Group *group, Reply *reply)
{
    static const char *const states[] = {"full", "non-member", "send-only", "send-only-full"};
    json_t *members = json_array();
    for_each_in_tree (const Member, member, group->members) {
        const char *held[G_N_ELEMENTS(states) + 1] = {0};
        for (size_t bit = 0, count = 0; bit < G_N_ELEMENTS(states); bit++)
            if (member->join_state >> bit & 1)
                held[count++] = states[bit];
        g_autofree char *state = g_strjoinv("+", (char **)held);
        const char *description = describe_port(registry, member->guid);
        reply_line(reply, "  " GUID_FMT "  %s%s  %s", member->guid, state,
                   member->by_proxy ? ", by proxy" : "", description);
        json_array_append_new(members,
                              json_pack("{s:o, s:s, s:i, s:b}", "guid", json_guid(member->guid),
                                        "description", description, "join_state",
                                        member->join_state, "by_proxy", member->by_proxy));
    }
    return members;
}

static void list_group(const Registry *registry, const Group *group, bool with_members,
                       Reply *reply)
{
    const uint8_t *record = group->record;
    GidText mgid = gid_text(record + MEMBER_MGID_AT);
    int mlid = get16(record, MEMBER_MLID), pkey = get16(record, MEMBER_PKEY);
    int mtu = 128 << MIN(group_code(group, MEMBER_MTU_AT), MTU_CODE_4096);
    int sl = get8(record, MEMBER_SL), n_members = g_tree_nnodes(group->members);
    double gbps = rate_code_mbps(group_code(group, MEMBER_RATE_AT)) / 1000.0;
    reply_line(reply, "0x%04x  %-32s P_Key 0x%04x  MTU %d  %g Gb/s  SL %d  members %d%s", mlid,
               mgid.text, pkey, mtu, gbps, sl, n_members, group->permanent ? "  (policy)" : "");
    json_t *row = json_pack("{s:s, s:i, s:i, s:I, s:i, s:f, s:i, s:b, s:i}", "mgid", mgid.text,
                            "mlid", mlid, "pkey", pkey, "qkey",
                            (json_int_t)get32(record, MEMBER_Q_KEY), "mtu", mtu, "rate_gbps", gbps,
                            "sl", sl, "from_policy", group->permanent, "member_count", n_members);
    if (with_members)
        json_object_set_new(row, "members", list_members(registry, group, reply));
    reply_append(reply, "groups", row);
}

static void groups(void *service, char **words, Reply *reply)
{
    const Registry *registry = begin_list(service, "groups", reply);
    if (!registry)
        return;
    uint8_t mgid[GID_SIZE] = {0};
    char *end = NULL;
    uint64_t mlid = words[0] ? g_ascii_strtoull(words[0], &end, 0) : 0;
    bool is_all = !words[0] || strcmp(words[0], "all") == 0;
    if (!is_all && *end && inet_pton(AF_INET6, words[0], mgid) != 1) {
        reply_fail(reply, "expected all, an MLID or an MGID, not \"%s\"", words[0]);
        return;
    }
    for_each_in_tree (const Group, group, groups_all(registry->groups))
        if (is_all || (*end ? memcmp(group->record + MEMBER_MGID_AT, mgid, GID_SIZE) == 0
                            : get16(group->record, MEMBER_MLID) == mlid))
            list_group(registry, group, words[0] != NULL, reply);
    if (is_all || reply->text->len)
        end_list("groups", reply);
    else
        reply_fail(reply, "there is no group %s", words[0]);
}

static void list_service(const Registry *registry, const Advert *advert, Reply *reply)
{
    uint8_t record[SERVICE_RECORD_SIZE];
    advert_describe(advert, record);
    g_autofree char *name =
        text_printable((char *)record + SERVICE_NAME_AT,
                       (gssize)strnlen((char *)record + SERVICE_NAME_AT, SERVICE_NAME_SIZE));
    GidText gid = gid_text(record + SERVICE_GID_AT);
    const char *host = describe_port(registry, get64(record + SERVICE_GID_AT, GID_GUID));
    uint32_t lease = get32(record, SERVICE_LEASE);
    g_autofree char *term =
        lease == LEASE_FOR_EVER ? g_strdup("no lease") : g_strdup_printf("%u s left", lease);
    reply_line(reply, GUID_FMT "  \"%s\"  P_Key 0x%04x  %s  at %s  %s", get64(record, SERVICE_ID),
               name, get16(record, SERVICE_PKEY), term, gid.text, host);
    reply_append(reply, "services",
                 json_pack("{s:o, s:s, s:s, s:s, s:i, s:o, s:b}", "id",
                           json_guid(get64(record, SERVICE_ID)), "name", name, "gid", gid.text,
                           "description", host, "pkey", get16(record, SERVICE_PKEY),
                           "lease_seconds",
                           lease == LEASE_FOR_EVER ? json_null() : json_integer(lease), "has_key",
                           !gid_is_zero(record + SERVICE_KEY_AT)));
}

static void services(void *service, char **words G_GNUC_UNUSED, Reply *reply)
{
    const Registry *registry = begin_list(service, "services", reply);
    if (!registry)
        return;
    for_each_in_tree (const Advert, advert, services_all(registry->services))
        list_service(registry, advert, reply);
    end_list("services", reply);
}

static void aliases(void *service, char **words G_GNUC_UNUSED, Reply *reply)
{
    const Registry *registry = begin_list(service, "aliases", reply);
    if (!registry)
        return;
    for_each_in_tree (const AliasTable, table, aliases_all(registry->aliases)) {
        const char *host = describe_port(registry, table->port);
        for (unsigned index = 1; index < table->n_blocks * GUIDS_A_BLOCK; index++) {
            if (table->guids[index] == GUID_NONE)
                continue;
            reply_line(reply, GUID_FMT "  index %u of port " GUID_FMT "  %s", table->guids[index],
                       index, table->port, host);
            reply_append(reply, "aliases",
                         json_pack("{s:o, s:i, s:o, s:s}", "guid", json_guid(table->guids[index]),
                                   "index", index, "port_guid", json_guid(table->port),
                                   "description", host));
        }
    }
    end_list("aliases", reply);
}

static void list_subscription(const Registry *registry, const Subscription *subscription,
                              Reply *reply)
{
    Guid guid = get64(subscription->record, GID_GUID);
    const char *host = describe_port(registry, guid);
    unsigned trap = get16(subscription->record + INFORM_RECORD_INFO_AT, INFORM_TRAP_NUMBER);
    g_autofree char *what =
        trap == UINT16_MAX ? g_strdup("any trap") : g_strdup_printf("trap %u", trap);
    reply_line(reply, GUID_FMT "  QP %u  %s  %" PRIu64 " delivered, %" PRIu64 " gaps  %s", guid,
               subscription->address.qp, what, subscription->n_delivered, subscription->n_gaps,
               host);
    reply_append(reply, "subscriptions",
                 json_pack("{s:o, s:s, s:i, s:o, s:I, s:I}", "port_guid", json_guid(guid),
                           "description", host, "qp", subscription->address.qp, "trap",
                           trap == UINT16_MAX ? json_null() : json_integer(trap), "delivered",
                           (json_int_t)subscription->n_delivered, "gaps",
                           (json_int_t)subscription->n_gaps));
}

static void subscriptions(void *service, char **words G_GNUC_UNUSED, Reply *reply)
{
    const Registry *registry = begin_list(service, "subscriptions", reply);
    if (!registry)
        return;
    for_each_in_tree (const Subscription, subscription, subscriptions_all(registry->subscriptions))
        list_subscription(registry, subscription, reply);
    end_list("subscriptions", reply);
}

const Command console_registry_commands[] = {
    {"groups", "[all|MLID|MGID]", 0, 1, false, "Multicast groups; with a word, their members too.",
     groups},
    {"services", "", 0, 0, false, "The services that hosts advertise.", services},
    {"aliases", "", 0, 0, false, "Alias GUIDs, and their ports.", aliases},
    {"subscriptions", "", 0, 0, false, "Who is sent which notices.", subscriptions},
    {0},
};
