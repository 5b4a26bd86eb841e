/* Prometheus's text format. These are called for a million lines a scrape, so none allocates. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define TYPE_METRICS "text/plain; version=0.0.4; charset=utf-8"

/* Comes before a metric's samples. A name that ends in _total is a counter, and any other a gauge.
 */
void metric_declare(GString *text, const char *name, const char *help);

/* Appends to a list of labels. value must be valid UTF-8, and may be anything else. */
void label_text(GString *labels, const char *name, const char *value);
void label_number(GString *labels, const char *name, uint64_t value);

/* labels may be NULL. */
void metric_count(GString *text, const char *name, const GString *labels, uint64_t value);
void metric_real(GString *text, const char *name, const GString *labels, double value);
