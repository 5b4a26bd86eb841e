/* Where a process's control groups are in the file system, from the kernel's texts alone. */
#pragma once

#include <stdbool.h>

/* The folder of a process's group under a v1 controller or, for NULL, under v2, given the lines of
 * its "cgroup" and "mountinfo" in /proc. NULL if no mount shows it. The caller frees the result. */
char *hierarchy_find_group(char **groups, char **mounts, const char *controller);

/* Whether a list with commas or blanks in it names the controller. */
bool hierarchy_lists(const char *list, const char *controller);
