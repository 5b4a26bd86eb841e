/* The real subnet manager, in-process, on a port of the model, and what every test asks of it. */
#pragma once

#include "model/trial/process.h"
#include "sm/manager.h"

typedef struct {
    Model *model;
    ModelPort *port;
    SmConfig *config; /* may be changed while the manager is stopped */
    Manager *manager; /* NULL while it is stopped */
    bool can_freeze;  /* it is to be started as a Process */
    Process *process; /* NULL unless it runs as one */

    char *folder;
    Log *log;
    Transport *transport;
} Subject;

/* With default settings and an empty state folder, not yet started. With is_told, the log goes to
 * standard output. From now on the model forbids transient loops. */
Subject *subject_new(ModelPort *port, bool is_told);
void subject_free(Subject *subject);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Subject, subject_free)

/* The state folder and the log outlive a stop. */
void subject_start(Subject *subject);
void subject_stop(Subject *subject);

/* As the console's "hold" does. */
void subject_set_hold(Subject *subject, bool is_on);

/* How many lines of the log hold this text. */
unsigned subject_count_in_log(const Subject *subject, const char *text);

/* Each of these runs the clock, and fails on any breach so far. */

/* Until the manager is at rest and the verdict finds no flaw. */
bool subject_settle(Subject *subject, GError **error);
/* Every host that has carrier asks for a path, as one client or another, and must be given one. */
bool subject_check_paths(Subject *subject, GError **error);
/* Once every hold-down has had time to end, sweeps are few, and the fabric stays sound. */
bool subject_check_calm(Subject *subject, GError **error);
