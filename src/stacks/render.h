/* The ways of showing a report. Each appends to out. */
#pragma once

#include "stacks/report.h"

/* Each thread's verdict and histogram, then what render_brief gives. */
void render_text(const Report *report, GString *out);
/* The way to what each key thread does, merged. */
void render_tree(const Report *report, GString *out);
/* That tree and the summary. */
void render_brief(const Report *report, GString *out);
/* A line for each stack of all threads, as flame-graph tools read them. */
void render_folded(const Report *report, GString *out);
/* The merged tree of the key threads' samples, as a picture. */
void render_svg(const Report *report, GString *out);
