/* Things that go wrong with hardware. For faults of packets set model->noise, and for faults of
 * firmware node->health. Links come up some
 * time after they can, as they have to train. */
#pragma once

#include "model/model.h"

/* Breaks or mends the cable on this port. */
void model_cut(ModelPort *port);
void model_mend(ModelPort *port);

void model_unplug(ModelPort *port);
void model_plug(ModelPort *a, ModelPort *b);

/* A node that loses power forgets all that it was told. */
void model_power_off(ModelNode *node);
void model_power_on(ModelNode *node);
void model_reboot(ModelNode *node);

/* Adds offset to every GUID of a node that is off. The difference of two nodes' GUIDs makes one a
 * clone of the other. */
void model_shift_guids(ModelNode *node, uint64_t offset);

/* The host renames itself, and says so with trap 144. */
void model_describe(ModelNode *node, const char *description);
/* Raises trap 129, 130 or 131 about this port. */
void model_report_errors(ModelPort *port, unsigned trap);

/* Excuses the racy rules for a while, as each of the above does. */
void model_excuse(Model *model);
/* Holds the manager to the racy rules again at once. That is fair after a fault that it is told of
 * before it has begun any work. */
void model_end_excuses(Model *model);
