/* Where to draw each switch. A switch is a small labelled box, and switches that are cabled alike
 * stand in one stack, so that all trunks between two stacks can be drawn as one bundle. A tree's
 * stacks stand in rows, a torus's in a grid, and any other fabric's in a ring. Units are pixels,
 * and y grows downwards. */
#pragma once

#include "plan/plan.h"

enum { MAP_FONT_SIZE = 11 }; /* of the monospaced labels */

typedef struct {
    double x, y;
} MapPoint;

typedef struct {
    double x, y, width, height;
} MapBox;

typedef struct {
    MapBox box;
    MapBox hosts; /* at its right, with room for three digits */
    uint32_t n_hosts, stack, row;
} MapSwitch;

typedef enum { MAP_ROWS, MAP_GRID, MAP_RING } MapKind;

typedef struct {
    MapKind kind;
    double width, height;
    MapSwitch *switches; /* by NodeId */
    GStrv labels;        /* by NodeId; printable, but not escaped */
    NodeId *order;       /* row by row, then stack by stack, then downwards */
    unsigned n_rows;
    GArray *stacks; /* of MapBox */
} Map;

/* Depends on the cabling and the descriptions alone. Any thread may call it. */
Map *map_new(const Plan *plan);
void map_free(Map *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Map, map_free)

/* A cubic Bézier curve. */
typedef struct {
    MapPoint from, leave, arrive, to;
} MapCurve;

/* For a trunk between two switches. All those between two different stacks get the same curve. */
MapCurve map_curve(const Map *map, NodeId a, NodeId b);
