/* Choosing and ordering the links that answer a question, for the console and the web alike. */
#pragma once

#include "perf/links.h"

typedef enum { LIST_LINKS, LIST_PROBLEMS, LIST_ERRORS, LIST_TOP, LIST_PATH } ListingKind;

typedef struct {
    ListingKind kind;
    const char *node;   /* only its links, or where the path starts; NULL for all */
    const char *target; /* where the path ends */
    const char *count;  /* the most to list; NULL for the kind's default */
} Question;

typedef struct {
    GArray *ids;       /* of LinkId, each for the direction that it is to be shown in */
    size_t n_matching; /* before the count was applied */
    size_t n_judged, n_with[N_PROBLEMS];
} Listing;

/* The view must have a plan. The caller owns the result; NULL means *error is set. */
Listing *listing_new(FabricView *view, const Question *question, GError **error);
void listing_free(Listing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listing, listing_free)

static inline Link listing_link(const Listing *listing, const FabricView *view, size_t index)
{
    return link_judge(view, g_array_index(listing->ids, LinkId, index));
}

/* Takes a number from 1 up, or leaves *count as it is if text is NULL. */
bool listing_parse_count(const char *text, size_t *count, GError **error);
