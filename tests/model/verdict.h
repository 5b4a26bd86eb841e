/* Judges what the devices hold, with no help from the product's verifier. */
#pragma once

#include "model/model.h"

/* Over the part of the fabric that the manager can reach, less its sick nodes and its clones. */
#define MODEL_FLAWS(FLAW)                                                                          \
    FLAW(inactive_ports)                                                                           \
    FLAW(active_clones)   /* ports that are Active beside another with their GUID */               \
    FLAW(bad_lids)        /* missing, shared, or with another's MasterSMLID */                     \
    FLAW(lost_routes)     /* from a switch that has hosts to a host's LID */                       \
    FLAW(lost_management) /* between a switch and a host, or the manager */                        \
    FLAW(forwarding_loops)                                                                         \
    FLAW(credit_loops)            /* 1 if routes between hosts can deadlock */                     \
    FLAW(management_credit_loops) /* 1 if all routes together can */                               \
    FLAW(unrepressed_traps)                                                                        \
    FLAW(unread_changes) /* ports whose switch was told to forget a change that nobody read */     \
    FLAW(hosts_without_carrier)

#define AS_MEMBER(name) unsigned name;
typedef struct {
    unsigned hosts, switches;
    MODEL_FLAWS(AS_MEMBER)
    char first[160]; /* the first flaw in words; empty if the fabric is sound */
} ModelVerdict;
#undef AS_MEMBER

/* Channel dependencies are those of SL 0, on the lanes that the switches hold. */
ModelVerdict model_judge(const ModelPort *manager);

/* How many end ports get a packet that this one sends to mlid; -1 if it comes to a switch twice. */
int model_multicast_reach(const ModelPort *sender, unsigned mlid);
