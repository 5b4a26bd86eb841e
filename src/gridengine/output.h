/* What all the commands print in the same way. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

enum { EXIT_BAD_FLAG = 2 };

/* Prints "PROGRAM: MESSAGE" on standard error, made printable, and returns status. */
int complain(int status, const char *format, ...) G_GNUC_PRINTF(2, 3);
int refuse_flag(const char *flag);
/* Which of the letters a flag such as -j is, or -1. */
int flag_index(const char *flag, const char *letters);

/* Each consumes the value. An array goes out item by item, so that its length costs no memory. */
void print_json(json_t *value);
void print_json_item(json_t *item, size_t index);
void print_json_end(size_t n_items);

/* Prints <TAG>text</TAG> on a line at that depth. */
void print_element(int depth, const char *tag, const char *text);
#define XML_HEADING "<?xml version='1.0'?>\n"

void print_rule(char symbol, int length);

typedef struct {
    char text[40];
} ShortText;
ShortText format_time(const char *format, int64_t seconds);
#define LONG_DATE "%a %b %e %H:%M:%S %Y"
/* As in "3.016M". */
ShortText format_bytes(double bytes, int decimals);
