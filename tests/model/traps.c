/* Traps, which an end port repeats until its manager represses them. */
#include "model/device.h"

#define REPEAT_TIME SECONDS(1)

enum { NOTICE_DETAILS = 10, TYPE_URGENT = 1, TYPE_SECURITY = 2, TYPE_INFORMATIONAL = 4 };

typedef struct {
    ModelPort *port;
    unsigned number;
    uint64_t tid;
    uint8_t details[TRAP_DETAILS_SIZE];
    Timer repeat;
} PendingTrap;

static void send_trap(void *data)
{
    PendingTrap *trap = data;
    ModelPort *port = trap->port;
    uint8_t mad[IB_MAD_SIZE] = {0}, *notice = mad + IB_SMP_DATA_OFFS;
    wire_start(mad, IB_SMI_CLASS, IB_MAD_METHOD_TRAP, NOTICE);
    field_set64(mad, IB_MAD_TRID_F, trap->tid);
    field_set(notice, IB_NOTICE_IS_GENERIC_F, 1);
    field_set(notice, IB_NOTICE_TYPE_F,
              trap->number >= TRAP_BAD_MKEY       ? TYPE_SECURITY
              : trap->number >= TRAP_LOCAL_CHANGE ? TYPE_INFORMATIONAL
                                                  : TYPE_URGENT);
    field_set(notice, IB_NOTICE_PRODUCER_F, port->node->is_switch ? IB_NODE_SWITCH : IB_NODE_CA);
    field_set(notice, IB_NOTICE_TRAP_NUMBER_F, trap->number);
    field_set(notice, IB_NOTICE_ISSUER_LID_F, model_lid(port));
    memcpy(notice + NOTICE_DETAILS, trap->details, sizeof trap->details);

    MadAddress manager = {.lid = (uint16_t)model_port_get(port, IB_PORT_SMLID_F)};
    port->node->model->counts.traps++;
    packet_send(port, &manager, 0, 0, mad, sizeof mad);
    timer_start(&trap->repeat, REPEAT_TIME);
}

static PendingTrap *pending_trap(ModelPort *port, unsigned number)
{
    for (GSList *link = port->traps; link; link = link->next)
        if (((PendingTrap *)link->data)->number == number)
            return link->data;
    PendingTrap *trap = g_new(PendingTrap, 1);
    *trap = (PendingTrap){.port = port, .number = number};
    timer_init(&trap->repeat, port->node->model->clock, send_trap, trap);
    timer_start(&trap->repeat, 0);
    port->traps = g_slist_prepend(port->traps, trap);
    return trap;
}

/* Both halves are in use, so that a repress that keeps only one is noticed. */
static uint64_t tid_of(unsigned id)
{
    return (uint64_t)~id << 32 | id;
}

void trap_raise(ModelPort *port, unsigned number, const uint8_t details[TRAP_DETAILS_SIZE])
{
    if (!model_port_get(port, IB_PORT_SMLID_F))
        return;
    /* While one is pending, news of its kind waits for the next repeat. */
    PendingTrap *trap = pending_trap(port, number);
    trap->tid = tid_of(++port->node->model->n_trap_ids);
    memcpy(trap->details, details, sizeof trap->details);
}

void trap_local_change(ModelPort *port, unsigned change_flags)
{
    uint8_t details[TRAP_DETAILS_SIZE] = {0};
    unsigned capabilities = model_port_get(port, IB_PORT_CAPMASK_F);
    word_set(details + 2, model_lid(port));
    details[5] = change_flags != 0;
    word_set(details + 6, capabilities >> 16);
    word_set(details + 8, capabilities);
    word_set(details + 10, change_flags);
    trap_raise(port, TRAP_LOCAL_CHANGE, details);
}

void trap_violation(ModelPort *port, unsigned number, const ModelPacket *packet)
{
    enum MAD_FIELDS counter = number == TRAP_BAD_MKEY   ? IB_PORT_MKEY_VIOL_F
                              : number == TRAP_BAD_QKEY ? IB_PORT_QKEY_VIOL_F
                                                        : IB_PORT_PKEY_VIOL_F;
    field_set(port->info, counter, MIN(model_port_get(port, counter) + 1, UINT16_MAX));
    port->node->model->counts.key_violations++;

    uint8_t details[TRAP_DETAILS_SIZE] = {0};
    word_set(details + 2, packet->source.lid);
    if (number == TRAP_BAD_MKEY) {
        details[6] = (uint8_t)field_get(packet->mad, IB_MAD_METHOD_F);
        word_set(details + 8, field_get(packet->mad, IB_MAD_ATTRID_F));
    } else {
        word_set(details + 4, model_lid(port));
        word_set(details + (number == TRAP_BAD_PKEY_AT_SWITCH ? 6 : 8),
                 number == TRAP_BAD_QKEY ? packet->qkey : packet->pkey);
    }
    trap_raise(model_end_port(port), number, details);
}

static void trap_free(void *data)
{
    PendingTrap *trap = data;
    timer_stop(&trap->repeat);
    g_free(trap);
}

void trap_repress(ModelPort *port, const ModelPacket *packet)
{
    uint64_t tid = field_get64(packet->mad, IB_MAD_TRID_F);
    if (tid != tid_of((unsigned)tid) && !port->has_sent_own_trap)
        model_breach(port, RULE_TRAP_REPRESS, "no trap had TID %#" PRIx64, tid);
    for (GSList *link = port->traps; link; link = link->next) {
        if (((PendingTrap *)link->data)->tid != tid)
            continue;
        trap_free(link->data);
        port->traps = g_slist_delete_link(port->traps, link);
        return;
    }
}

void trap_forget_all(ModelPort *port)
{
    g_slist_free_full(g_steal_pointer(&port->traps), trap_free);
}
