#include "route/torus_file.h"

#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "route/guid_list.h"

/* The links are in the order of their directions. */
static const char *const keywords[] = {"xp_link",     "xm_link",
                                       "yp_link",     "ym_link",
                                       "zp_link",     "zm_link",
                                       "x_dateline",  "y_dateline",
                                       "z_dateline",  "torus",
                                       "mesh",        "next_seed",
                                       "port_order",  "portgroup_max_ports",
                                       "max_changes", NULL};
enum { KEY_DATELINE = N_DIRECTIONS, KEY_TORUS = KEY_DATELINE + N_AXES, KEY_MESH, KEY_NEXT_SEED };

static bool read_shape(TorusFile *torus, char **words, bool wraps, GError **error)
{
    size_t n_places = 1;
    for (size_t axis = 0; axis < N_AXES; axis++) {
        char *end = "";
        guint64 length = words[axis] ? g_ascii_strtoull(words[axis], &end, 10) : 0;
        if (length < 1 || length > UINT8_MAX || (*end && (end[1] || !strchr("tTmM", *end))))
            return error_set(error, ERR_INVALID,
                             "three sizes from 1 to 255 must follow, each of which may end in t "
                             "or m");
        torus->length[axis] = (uint8_t)length;
        torus->wraps[axis] = length > 2 && (*end ? g_ascii_tolower(*end) == 't' : wraps);
        n_places *= length;
    }
    torus->n_seeds = 1;
    return n_places <= MAX_TORUS_PLACES ||
           error_set(error, ERR_LIMIT, "that is more than %d switches", MAX_TORUS_PLACES);
}

static bool read_link(Seed *seed, unsigned direction, char **words, GError **error)
{
    Guid from;
    if (!words[0] || !words[1] || !guid_parse(words[0], &from) ||
        !guid_parse(words[1], &seed->neighbours[direction]))
        return error_set(error, ERR_INVALID, "the GUIDs of two switches must follow");
    if (seed->origin != GUID_NONE && seed->origin != from)
        return error_set(error, ERR_INVALID, "all links of a seed must start at one switch");
    seed->origin = from;
    return true;
}

static bool read_dateline(int *dateline, const char *word, GError **error)
{
    gint64 position;
    if (!word || !g_ascii_string_to_signed(word, 10, -UINT8_MAX, UINT8_MAX, &position, NULL))
        return error_set(error, ERR_INVALID, "a position from -255 to 255 must follow");
    *dateline = (int)position;
    return true;
}

static bool read_line(TorusFile *torus, char **words, GError **error)
{
    int key = text_index(words[0], keywords);
    if (key == KEY_TORUS || key == KEY_MESH)
        return torus->n_seeds ? error_set(error, ERR_INVALID, "the shape is given twice")
                              : read_shape(torus, words + 1, key == KEY_TORUS, error);
    if (!torus->n_seeds)
        return error_set(error, ERR_INVALID, "the file must begin with torus or mesh");
    Seed *seed = &torus->seeds[torus->n_seeds - 1];
    if (key < 0) {
        g_autofree char *shown = text_printable(words[0], (gssize)strnlen(words[0], 40));
        return error_set(error, ERR_INVALID, "there is no keyword %s", shown);
    }
    if (key < KEY_DATELINE)
        return read_link(seed, (unsigned)key, words + 1, error);
    if (key < KEY_TORUS)
        return read_dateline(&seed->datelines[key - KEY_DATELINE], words[1], error);
    if (key == KEY_NEXT_SEED && torus->n_seeds == MAX_SEEDS)
        return error_set(error, ERR_LIMIT, "there are more than %d seeds", MAX_SEEDS);
    torus->n_seeds += key == KEY_NEXT_SEED;
    return true;
}

static bool check_seeds(TorusFile *torus, const char *path, GError **error)
{
    if (!torus->n_seeds)
        return error_set(error, ERR_INVALID, "%s: no line begins with torus or mesh", path);
    torus->n_seeds -= torus->n_seeds > 1 && torus->seeds[torus->n_seeds - 1].origin == GUID_NONE;
    for (unsigned i = 0; i < torus->n_seeds; i++) {
        for (unsigned axis = 0; axis < N_AXES; axis++) {
            const Guid *both = &torus->seeds[i].neighbours[2 * axis];
            if (torus->length[axis] > 1 && both[0] == GUID_NONE && both[1] == GUID_NONE)
                return error_set(error, ERR_INVALID, "%s: seed %u has no %s or %s", path, i + 1,
                                 keywords[2 * axis], keywords[2 * axis + 1]);
        }
    }
    return true;
}

TorusFile *torus_file_read(const char *path, GError **error)
{
    g_autofree char *text = file_read_text(path, TORUS_FILE_MAX_BYTES, error);
    if (!text)
        return NULL;
    g_autofree TorusFile *torus = g_new0(TorusFile, 1);
    Lines lines = {.rest = text};
    for (char *line; (line = lines_next(&lines));) {
        g_auto(GStrv) words = words_of_line(line);
        if (words[0] && !read_line(torus, words, error)) {
            g_prefix_error(error, "%s:%u: ", path, lines.number);
            return NULL;
        }
    }
    return check_seeds(torus, path, error) ? g_steal_pointer(&torus) : NULL;
}
