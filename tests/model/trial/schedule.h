/* Random faults, drawn from the model's seed. None reboots or sickens the manager's own node. */
#pragma once

#include "model/model.h"

typedef struct Schedule Schedule;

/* With is_told, each step is printed. */
Schedule *schedule_new(const ModelPort *manager, bool is_told);
void schedule_free(Schedule *schedule);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Schedule, schedule_free)

/* Inflicts a few faults, many of them in mid-sweep, and returns when the passing ones are over.
 * Cut and moved cables, dead nodes, sick nodes and cloned hosts may remain. */
void schedule_inflict(Schedule *schedule);
/* Puts all hardware back as it was built. */
void schedule_mend(Schedule *schedule);

/* Up to 16 s, and as likely to be of one order of magnitude as of another. */
Micros schedule_any_time(Model *model);
void schedule_tell(bool is_told, const char *what, const ModelPort *port);
