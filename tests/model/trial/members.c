#include "model/trial/members.h"

#include "base/error.h"
#include "model/hosts.h"
#include "model/verdict.h"

enum { MLID_AT = 36, CREATING_MASK = 0x130C7 };

static void take_reply(void *mlid, const ModelMessage *message)
{
    const uint8_t *mad = message->mad.bytes;
    bool is_joined = !message->mad.timed_out && !field_get(mad, IB_MAD_STATUS_F);
    *(unsigned *)mlid = is_joined ? word_get(mad + IB_SA_DATA_OFFS + MLID_AT) : 0;
}

static void join(ModelPort *port, unsigned group, unsigned *mlid)
{
    uint8_t mad[IB_MAD_SIZE] = {0}, *record = mad + IB_SA_DATA_OFFS;
    wire_start(mad, IB_SA_CLASS, IB_MAD_METHOD_SET, IB_SA_ATTR_MCRECORD);
    field_set64(mad, IB_SA_COMPMASK_F, CREATING_MASK);
    memcpy(record, port->host->queries[QUERY_JOIN_BROADCAST].record, QUERY_RECORD_SIZE);
    field_set64(record, IB_GID_PREFIX_F, 0xFF12000000000000);
    field_set64(record, IB_GID_GUID_F, N_QUIET_GROUPS - group);

    g_autoptr(ModelFile) file = model_file_open(port, take_reply, mlid);
    model_file_register(file, &(ModelAgent){.class = IB_SA_CLASS, .version = 2});
    MadAddress manager = {.lid = (uint16_t)model_port_get(port, IB_PORT_SMLID_F), .qp = 1};
    model_file_send(file, &(ModelMessage){.timeout_ms = 20,
                                          .qkey = IB_DEFAULT_QP1_QKEY,
                                          .mad = {manager, false, sizeof mad, mad}});
    model_run_for(port->node->model, MILLISECONDS(30));
}

void quiet_members_join(QuietMembers *members)
{
    for (unsigned group = 0; group < N_QUIET_GROUPS; group++)
        for (size_t i = 0; i < MEMBERS_OF_EACH; i++)
            join(members->ports[i], group, &members->mlids[group]);
}

bool quiet_members_check(const QuietMembers *members, GError **error)
{
    for (unsigned group = 0; group < N_QUIET_GROUPS; group++) {
        for (size_t i = 0; i < MEMBERS_OF_EACH; i++) {
            const ModelPort *port = members->ports[i];
            unsigned mlid = members->mlids[group];
            if (!mlid || model_multicast_reach(port, mlid) != MEMBERS_OF_EACH - 1)
                return error_set(error, ERR_INVALID, "lost members: MLID %#x from %s", mlid,
                                 port->node->name);
        }
    }
    return true;
}
