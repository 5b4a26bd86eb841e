/* torus-2QoS.conf: the shape of a torus or mesh, and links that tell its directions apart. */
#pragma once

#include "route/lanes.h"

enum { TORUS_FILE_MAX_BYTES = 1 << 20, MAX_SEEDS = 64, MAX_TORUS_PLACES = 1 << 16 };

/* A direction is twice the axis, plus one for the negative way. */
enum { N_DIRECTIONS = 2 * N_AXES };

typedef struct {
    Guid origin;
    Guid neighbours[N_DIRECTIONS]; /* GUID_NONE where none is given */
    int datelines[N_AXES];         /* where 0 lies, as seen from the origin */
} Seed;

typedef struct {
    uint8_t length[N_AXES];
    bool wraps[N_AXES];
    unsigned n_seeds;
    Seed seeds[MAX_SEEDS];
} TorusFile;

/* The caller frees the result; NULL means *error names the file, the line and the cause. */
TorusFile *torus_file_read(const char *path, GError **error);
