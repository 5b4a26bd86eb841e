/* Recognises a torus or a mesh from its cabling alone, damaged or not, in order to draw it. */
#pragma once

#include "report/neighbours.h"

enum { LATTICE_MOST_DIMENSIONS = 8 };

typedef struct {
    unsigned n_dimensions;
    unsigned size[LATTICE_MOST_DIMENSIONS];
    uint8_t (*at)[LATTICE_MOST_DIMENSIONS]; /* by switch; two may share a place */
} Lattice;

/* Returns false if the fabric is none. Either way the caller frees lattice->at. */
bool lattice_find(Lattice *lattice, const Neighbours *neighbours);
