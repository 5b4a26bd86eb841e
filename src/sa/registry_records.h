/* The kinds of record that hosts may set. */
#pragma once

#include "sa/query.h"

extern const RecordKind member_records, service_records, guid_records, inform_info, inform_records;

/* Logs who was refused what, and why, and returns status. */
unsigned query_refuse(const Query *query, unsigned status, const char *what, const uint8_t *gid,
                      const char *reason);
