#include "proc/hierarchy.h"

#include <glib.h>
#include <string.h>

bool hierarchy_lists(const char *list, const char *controller)
{
    g_auto(GStrv) words = g_strsplit_set(list, ", \n", 0);
    return g_strv_contains((const char *const *)words, controller);
}

/* A line is "ID PARENT DEVICE ROOT POINT ... - TYPE SOURCE OPTIONS". A container's mount has only
 * the groups from ROOT down. */
static char *path_under_mount(const char *line, const char *controller, const char *group)
{
    const char *tail = strstr(line, controller ? " - cgroup " : " - cgroup2 ");
    if (!tail || (controller && !hierarchy_lists(strrchr(tail, ' ') + 1, controller)))
        return NULL;
    g_auto(GStrv) fields = g_strsplit(line, " ", 6);
    g_autofree char *root = g_strcompress(fields[3]);
    g_autofree char *point = g_strcompress(fields[4]);
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(group, root, length) != 0 || (group[length] && group[length] != '/') ||
        g_str_has_prefix(group + length, "/.."))
        return NULL;
    return g_build_filename(point, group + length, NULL);
}

char *hierarchy_find_group(char **groups, char **mounts, const char *controller)
{
    char *path = NULL;
    for (char **line = groups; *line && !path; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) < 3 ||
            !(controller ? hierarchy_lists(fields[1], controller) : !*fields[1]))
            continue;
        /* A later mount may hide an earlier one. */
        for (unsigned i = g_strv_length(mounts); i-- > 0 && !path;)
            path = path_under_mount(mounts[i], controller, fields[2]);
    }
    return path;
}
