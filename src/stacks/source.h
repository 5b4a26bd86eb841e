/* From an address to source lines and inlined functions, by one file's DWARF. */
#pragma once

#include <elfutils/libdwfl.h>
#include <glib.h>
#include <stdint.h>

typedef struct {
    const char *inlined; /* the function's name, perhaps mangled; NULL for the real function */
    const char *file;    /* NULL if unknown */
    int line;
} SourceLine;

typedef struct SourceMap SourceMap;

/* Slow for a large file. One without debug information gives an empty map. */
SourceMap *source_map_new(Dwfl_Module *file);
void source_map_free(SourceMap *map);

/* A GArray of SourceLine, innermost first; the last is always the real function's. The caller frees
 * it, and the strings last as long as the file. */
GArray *source_map_find(const SourceMap *map, uint64_t address);
