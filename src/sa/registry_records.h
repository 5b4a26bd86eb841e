/* The kinds of record that hosts may set. */
#pragma once

#include "sa/query.h"

extern const RecordKind member_records, service_records, guid_records, inform_info, inform_records;

/* As query_scan, for the values of a tree that may change between the slices. */
unsigned query_scan_tree(Query *query, GTree *tree, size_t key_size,
                         void (*visit)(Query *query, const void *value));

/* Logs who was refused what, and why, and returns status. */
unsigned query_refuse(const Query *query, unsigned status, const char *what, const uint8_t *gid,
                      const char *reason);
