/* A switch next to a placed one may be at any free place beside that. Its choices are whittled down
 * to those that suit some choice of each of its neighbours, until one is left. */
#include "route/places.h"

#include <string.h>

typedef struct {
    Place places[N_DIRECTIONS];
    uint8_t count;
    bool is_known, is_placed;
} Choices;

typedef struct {
    const Graph *graph;
    const TorusFile *torus;
    Choices *choices; /* by switch */
    bool *is_taken;   /* by place */
    size_t n_placed;
} Puzzle;

bool place_step(Place *place, const TorusFile *torus, unsigned direction)
{
    unsigned axis = direction / 2;
    int length = torus->length[axis], next = place->at[axis] + (direction % 2 ? -1 : 1);
    if (!torus->wraps[axis] && (next < 0 || next == length))
        return false;
    place->at[axis] = (uint8_t)((next + length) % length);
    return true;
}

unsigned place_direction(Place from, Place to, const TorusFile *torus)
{
    for (unsigned direction = 0; direction < N_DIRECTIONS; direction++) {
        Place next = from;
        if (from.at[direction / 2] != to.at[direction / 2] && place_step(&next, torus, direction) &&
            memcmp(&next, &to, sizeof to) == 0)
            return direction;
    }
    return N_DIRECTIONS;
}

static void fix(Puzzle *puzzle, size_t s, Place place)
{
    if (puzzle->choices[s].is_placed || puzzle->is_taken[place_index(place, puzzle->torus)])
        return;
    puzzle->choices[s] = (Choices){{place}, 1, true, true};
    puzzle->is_taken[place_index(place, puzzle->torus)] = true;
    puzzle->n_placed++;
}

static Switch served_switch(const Graph *graph, Guid guid)
{
    Switch s = switch_with_guid(graph->snap, guid);
    return s != NO_SWITCH && graph_serves(graph, s) ? s : NO_SWITCH;
}

static void plant(Puzzle *puzzle, const Seed *seed)
{
    const TorusFile *torus = puzzle->torus;
    Switch origin = served_switch(puzzle->graph, seed->origin), next[N_DIRECTIONS];
    bool is_whole = origin != NO_SWITCH;
    for (unsigned direction = 0; direction < N_DIRECTIONS; direction++) {
        next[direction] = served_switch(puzzle->graph, seed->neighbours[direction]);
        is_whole &= next[direction] != NO_SWITCH || seed->neighbours[direction] == GUID_NONE;
    }
    if (!is_whole)
        return;
    Place place;
    for (unsigned axis = 0; axis < N_AXES; axis++) {
        int length = torus->length[axis];
        place.at[axis] = (uint8_t)((length - seed->datelines[axis] % length) % length);
    }
    fix(puzzle, origin, place);
    for (unsigned direction = 0; direction < N_DIRECTIONS; direction++) {
        Place beside = place;
        if (next[direction] != NO_SWITCH && place_step(&beside, torus, direction))
            fix(puzzle, next[direction], beside);
    }
}

static bool suits_neighbours(const Puzzle *puzzle, size_t s, Place place)
{
    for_each_trunk (channel, puzzle->graph, s) {
        const Choices *theirs = &puzzle->choices[puzzle->graph->peer[channel]];
        bool suits = !theirs->is_known;
        for (size_t i = 0; i < theirs->count && !suits; i++)
            suits = place_direction(place, theirs->places[i], puzzle->torus) < N_DIRECTIONS;
        if (!suits)
            return false;
    }
    return true;
}

static void open_choices(Puzzle *puzzle, size_t s)
{
    Choices *own = &puzzle->choices[s];
    for_each_trunk (channel, puzzle->graph, s) {
        const Choices *theirs = &puzzle->choices[puzzle->graph->peer[channel]];
        if (own->is_known || !theirs->is_placed)
            continue;
        own->is_known = true;
        for (unsigned direction = 0; direction < N_DIRECTIONS; direction++) {
            own->places[own->count] = theirs->places[0];
            own->count += place_step(&own->places[own->count], puzzle->torus, direction);
        }
    }
}

/* Returns whether anything was learnt. */
static bool whittle(Puzzle *puzzle, size_t s)
{
    Choices *own = &puzzle->choices[s];
    if (own->is_placed)
        return false;
    uint8_t n_before = own->count, n_left = 0;
    bool was_known = own->is_known;
    open_choices(puzzle, s);
    for (size_t i = 0; i < own->count; i++)
        if (!puzzle->is_taken[place_index(own->places[i], puzzle->torus)] &&
            suits_neighbours(puzzle, s, own->places[i]))
            own->places[n_left++] = own->places[i];
    own->count = n_left;
    if (n_left == 1)
        fix(puzzle, s, own->places[0]);
    return n_left != n_before || own->is_known != was_known;
}

/* A guess is needed only where the fabric is symmetric or much of it is missing. */
static bool guess(Puzzle *puzzle)
{
    for (size_t s = 0; s < puzzle->graph->n_switches; s++) {
        if (!puzzle->choices[s].is_placed && puzzle->choices[s].count) {
            fix(puzzle, s, puzzle->choices[s].places[0]);
            return true;
        }
    }
    return false;
}

static bool solve(Puzzle *puzzle)
{
    const Graph *graph = puzzle->graph;
    for (bool has_learnt = true; has_learnt;) {
        has_learnt = false;
        for (size_t s = 0; s < graph->n_switches; s++)
            has_learnt |= whittle(puzzle, s);
        has_learnt = has_learnt || guess(puzzle);
    }
    bool fits = puzzle->n_placed == graph->n_served;
    for (size_t s = 0; fits && s < graph->n_switches; s++)
        fits = suits_neighbours(puzzle, s, puzzle->choices[s].places[0]);
    return fits;
}

static void describe(Lanes *lanes, const Puzzle *puzzle)
{
    const Graph *graph = puzzle->graph;
    const Snapshot *snap = graph->snap;
    lanes->places = g_new(Place, graph->n_switches);
    for (size_t s = 0; s < graph->n_switches; s++)
        lanes->places[s] = puzzle->choices[s].places[0];
    for (size_t axis = 0; axis < N_AXES; axis++)
        lanes->ring[axis] = puzzle->torus->wraps[axis] ? puzzle->torus->length[axis] : 0;
    lanes->axis = g_new(uint8_t, graph->n_channels);
    for (PortId channel = 0; channel < graph->n_channels; channel++) {
        const Port *port = &snap->ports[channel];
        unsigned direction =
            port_is_trunk(snap, port)
                ? place_direction(lanes->places[port->node],
                                  lanes->places[port_peer(snap, port)->node], puzzle->torus)
                : N_DIRECTIONS;
        lanes->axis[channel] = (uint8_t)(direction / 2);
    }
}

const char *places_find(Lanes *lanes, const Graph *graph, const TorusFile *torus,
                        const Lanes *earlier, const Snapshot *earlier_snap)
{
    g_autofree Choices *choices = g_new0(Choices, graph->n_switches);
    g_autofree bool *is_taken = g_new0(bool, torus_size(torus));
    Puzzle puzzle = {graph, torus, choices, is_taken, 0};
    for (size_t old = 0; earlier && earlier->places && old < earlier_snap->n_switches; old++) {
        Switch s = served_switch(graph, earlier_snap->nodes[old].guid);
        if (s != NO_SWITCH && node_is_served(earlier_snap, &earlier_snap->nodes[old]))
            fix(&puzzle, s, earlier->places[old]);
    }
    for (size_t i = 0; i < torus->n_seeds && !puzzle.n_placed; i++)
        plant(&puzzle, &torus->seeds[i]);
    if (!puzzle.n_placed)
        return "no seed of the torus file has all its switches here";
    if (!solve(&puzzle))
        return earlier ? places_find(lanes, graph, torus, NULL, NULL)
                       : "the cables do not fit the torus file";
    describe(lanes, &puzzle);
    return NULL;
}
