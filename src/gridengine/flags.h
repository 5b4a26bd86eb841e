/* The flags of qsub and qalter, from a command line, a script or a file of defaults. */
#pragma once

#include "queue/request.h"

typedef struct {
    Request *request;
    bool altering;
    int64_t terse, soft, export_all, verify;
    char *prefix;        /* of directives */
    GPtrArray *warnings; /* strings */
    size_t variable_bytes;
    unsigned n_files_read;
    GHashTable *files; /* the text at each path, since a pipe can be read only once */
} Submission;

/* Consumes request. If the same words have been read before, earlier is that reading. */
Submission submission_new(Request *request, const Submission *earlier);
void submission_clear(Submission *submission);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Submission, submission_clear)

/* Returns the first word that is not a flag or its value; NULL means *error is set. ERR_NOT_FOUND
 * is an unknown flag. */
char **submission_read_words(Submission *submission, char **words, GError **error);

/* Reads the lines of text that begin with prefix. An error names the source and the line. */
bool submission_read_lines(Submission *submission, const char *text, const char *prefix,
                           const char *source, GError **error);
bool submission_read_file(Submission *submission, const char *path, GError **error);

/* Each says why as Grid Engine would, and returns its exit status. */
int submission_refuse(const GError *error);
int submission_refuse_job(const char *reason);

void submission_print_warnings(const Submission *submission);
void submission_print_flags(void);
