/* What the parts of the model ask of one another. Tests have no need of it. */
#pragma once

#include "model/model.h"
#include "transport/transport.h"

/* Power and links: device.c */

void device_reset(ModelNode *node);
void device_link_start(ModelPort *port);
/* Brings the link up after a delay, if nothing prevents it by then. */
void device_link_train(ModelPort *port);
/* Takes both ends Down. A switch does not report what its manager ordered. */
void device_link_drop(ModelPort *port, bool ordered);
void device_port_init(ModelPort *port);
/* From now on and for a while, racy rules are excused. */
void device_disturb(Model *model);
bool device_chance(Model *model, double chance);
void device_scramble(Model *model, uint8_t *bytes, size_t length);

/* Packets: packet.c */

typedef struct {
    GList link; /* in model->packets */
    Timer timer;
    ModelPort *sender; /* an end port */
    ModelPort *entry;  /* the port by which it entered the node where it is */
    unsigned boots;    /* of that node, at that time */
    MadAddress source; /* as the receiver sees it */
    unsigned destination_qp, pkey, qkey;
    size_t length;
    uint8_t mad[];
} ModelPacket;

void packet_send(ModelPort *from, const MadAddress *to, unsigned from_qp, unsigned qkey,
                 const uint8_t *mad, size_t length);
/* Sends the packet's MAD back, as a response with this status. */
void packet_answer(ModelPacket *packet, unsigned status);
/* Passes a copy of the packet to handle after a delay, unless its node has gone down by then. */
typedef void PacketHandler(ModelPacket *packet);
void packet_hold(const ModelPacket *packet, Micros delay, PacketHandler *handle);
void packet_free_all(Model *model);

/* A node's subnet management agent: agent.c, port_info.c, tables.c */

void agent_receive(ModelPacket *packet);

typedef struct {
    ModelPort *entry;
    bool is_set, knows_mkey;
    unsigned modifier;
    uint8_t *data; /* the request's, to be replaced by the response's */
} AgentRequest;

/* Each returns false for "bad value", having recorded the breach. */
typedef bool AttributeServer(const AgentRequest *request);
AttributeServer serve_port_info, serve_switch_info, serve_lft, serve_mft, serve_pkeys, serve_sl2vl,
    serve_vl_arbitration, serve_guids, serve_vendor_port_info;
/* The port of that number, or NULL after a breach. On an adapter, 0 is the port of entry. */
ModelPort *agent_port(const AgentRequest *request, unsigned number);

/* Traps: traps.c */

enum {
    TRAP_LINK_STATE = 128,
    TRAP_LOCAL_CHANGE = 144,
    TRAP_BAD_MKEY = 256,
    TRAP_BAD_PKEY = 257,
    TRAP_BAD_QKEY = 258,
    TRAP_BAD_PKEY_AT_SWITCH = 259,
    TRAP_DETAILS_SIZE = 54,
};

void trap_raise(ModelPort *port, unsigned number, const uint8_t details[TRAP_DETAILS_SIZE]);
void trap_local_change(ModelPort *port, unsigned change_flags);
/* Counts a bad key in the port's counter, and raises the trap. */
void trap_violation(ModelPort *port, unsigned number, const ModelPacket *packet);
void trap_repress(ModelPort *port, const ModelPacket *packet);
void trap_forget_all(ModelPort *port);

/* The node's software: kernel.c, hosts.c */

void kernel_receive(ModelPacket *packet);
/* The port's state, LID, manager or keys have changed, or it has been told to register again. */
void host_notify(ModelHost *host);
void host_free(ModelHost *host);
