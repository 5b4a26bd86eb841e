#pragma once

#include "fabric/snapshot.h"

/* By switch, a short name that no other has, of at most `longest` characters, which is 18 or more.
 * It is the description less a vendor's padding, or else the GUID. The caller frees the result. */
GStrv labels_for_switches(const Snapshot *snap, size_t longest);
