#pragma once

#include "route/routing.h"

/* The turns that a verified routing may take. Never changes once made. */
typedef struct Proof Proof;
void proof_free(Proof *proof);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Proof, proof_free)

/* Proves that every served switch delivers every LID, and that no cycle of turns exists in all that
 * traffic together with multicast on the routing's tree. Shares no code with the engines.
 *
 * Given the proof of an earlier routing of the same switches, it finds the differences for itself
 * and checks just those. The caller owns the result; NULL means *error is set. */
Proof *routing_verify(Routing *routing, const Snapshot *snap, const Addresses *addresses,
                      const Proof *earlier, unsigned n_threads, GError **error);

/* For the routing's `turns`. */
uint64_t *proof_copy_turns(const Proof *proof);
