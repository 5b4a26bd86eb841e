/* Three managers on one fabric, and what goes wrong with them, drawn from the model's seed:
 * crashes and freezes at any write, stops, changes of priority, partitions and packet loss. */
#pragma once

#include "model/trial/subject.h"

/* `first` is not yet started; the other two get its LMC, and `configure` unless that is NULL. With
 * is_told, each step and each manager's log is printed. */
bool rivalry_run(Subject *first, void (*configure)(Subject *subject), bool is_told, GError **error);
