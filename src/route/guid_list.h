/* OpenSM's lists for routing: a GUID on each line, and in some files numbers after it. */
#pragma once

#include "fabric/snapshot.h"

enum { GUID_LIST_MAX_BYTES = 16 << 20 };

typedef struct {
    Guid guid;
    uint32_t first_number; /* in the list's `numbers` */
    uint8_t n_numbers;
} ListedGuid;

typedef struct {
    GArray *lines; /* of ListedGuid, in the file's order */
    GByteArray *numbers;
} GuidList;

/* Each line must have at least n_numbers after its GUID; where that is 0, the rest of it is passed
 * over. So are lines of text above the first GUID, such as a group's name. The caller owns the
 * result; NULL means *error names the file, the line and the cause. */
GuidList *guid_list_read(const char *path, unsigned n_numbers, GError **error);
void guid_list_free(GuidList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GuidList, guid_list_free)

/* A whole word in C's notation, or as 16 hexadecimal digits. */
bool guid_parse(const char *word, Guid *guid);
/* The line's words up to any '#'. The caller frees the result. */
char **words_of_line(char *line);

/* The end port with this port GUID, or else the first of the node with this GUID; or NULL. */
const Port *snapshot_find_listed(const Snapshot *snap, Guid guid);

/* A list may be NULL. */
#define for_each_listed(line, list)                                                                \
    for (const ListedGuid *(line) = (list) ? (const ListedGuid *)(list)->lines->data : NULL;       \
         (line) && (line) < (const ListedGuid *)(list)->lines->data + (list)->lines->len;          \
         (line)++)
