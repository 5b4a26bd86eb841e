/* Settings described by one row each. The file parser, the flags, --help, the written file and the
 * reload are each a loop over the rows. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Option Option;

typedef struct {
    bool (*parse)(const Option *option, const char *text, void *field, GError **error);
    /* Text that parses back to the same value. The caller frees it. */
    char *(*format)(const Option *option, const void *field);
    bool field_is_text; /* a char * that the settings own, or NULL */
} OptionType;

/* The fields are uint64_t, uint64_t, bool, char * and unsigned. */
extern const OptionType option_number, option_hex, option_yes_no, option_text, option_choice;
/* A uint64_t that may also be -1, for which it holds OPTION_UNSET. */
extern const OptionType option_number_or_unset;
#define OPTION_UNSET UINT64_MAX

/* What it takes for a new value to hold. */
typedef enum { EFFECT_AT_ONCE, EFFECT_ON_DEVICES, EFFECT_AT_RESTART } Effect;

/* How far a setting that comes from another program is honoured. */
typedef enum {
    SUPPORT_FULL,
    SUPPORT_NEEDLESS, /* what it is for is done anyway, or never arises */
    SUPPORT_NONE,
    SUPPORT_NONE_UNSAFE, /* and whoever sets it is less well protected than they think */
} Support;

struct Option {
    const char *heading; /* on the first row of each topic */
    const char *key;     /* in the file; NULL for a flag alone */
    const char *flag;    /* the long name, if there is one */
    char letter;
    const char *flag_value; /* what a flag that takes no argument stands for */
    const char *value_name;

    size_t offset;
    const OptionType *type; /* NULL: any value is accepted, and none is kept */
    const char *preset;     /* text, so that it passes through the same parser as a user's */
    uint64_t min, max;
    const char *const *choices;
    Effect effect;
    Support support;
    bool secret;
    const char *help;
};

typedef struct {
    const Option *rows;
    size_t n_rows;
    size_t size; /* of the settings */
} OptionTable;

#define for_each_option(option, table)                                                             \
    for (const Option *(option) = (table)->rows; (option) < (table)->rows + (table)->n_rows;       \
         (option)++)

/* Visits the rows whose values are kept under a key. */
#define for_each_setting(option, table)                                                            \
    for_each_option (option, table)                                                                \
        if ((option)->key && (option)->type)

/* Settings with every preset, which the caller frees. */
void *options_new(const OptionTable *table);
/* Of the settings that have a key. */
void *options_copy(const OptionTable *table, const void *settings);
void options_free(const OptionTable *table, void *settings);

/* By key, in any case; NULL if there is none. */
const Option *options_find(const OptionTable *table, const char *key);
/* "(null)" stands for the preset. On failure the field keeps its value. */
bool option_set(const Option *option, void *settings, const char *text, GError **error);
char *option_get(const Option *option, const void *settings);
/* Whether text says what the preset does, however it is spelt. */
bool option_is_preset(const Option *option, const char *text);
bool option_equal(const Option *option, const void *a, const void *b);
