/* Links, listings and events as JSON and as text. Any thread may call these. */
#pragma once

#include <jansson.h>

#include "perf/listing.h"

/* With every counter of both ends, or with their errors and traffic alone. */
json_t *link_json(const Link *link, bool with_all_counters);
/* What is said of a listing as a whole. */
json_t *listing_json(const Listing *listing, const FabricView *view);
json_t *event_json(const Event *event);

/* Each of these appends whole lines. */
void link_append(GString *text, const Link *link, ListingKind kind);
/* Every counter, a block for each end; or for programs, a row for each under a heading. */
void link_append_counters(GString *text, const Link *link, size_t end, bool as_row);
void counters_append_heading(GString *text);
void listing_append_summary(GString *text, const Listing *listing, const FabricView *view,
                            ListingKind kind);
void event_append(GString *text, const Event *event);

/* "A" (GUID) port 1 to "B" (GUID) port 2, or the first alone. The caller frees the result. */
char *name_ends(const LinkEnd *ends);
