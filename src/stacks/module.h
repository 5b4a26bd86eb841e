/* A program or library, read once however many processes map it. For one thread's use. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Module Module;

/* One address of a module, as the file numbers them. Lasts as long as the module. */
typedef struct {
    Module *module;
    uint64_t address;
    uint64_t function_start;
    char *function; /* untrusted; "MODULE+0xSTART" if it has no name */
    bool named;
    Dwarf_Frame *rules; /* how to find the caller; NULL if the file does not say */
    GArray *lines;      /* private: see site_lines */
} Site;

/* Takes fd. With -1, or a file that is not ELF, addresses are offsets and nothing is known. */
Module *module_new(const char *path, int fd);
void module_free(Module *module);

const char *module_name(const Module *module);

/* offset counts from the start of the file. */
Site *module_site(Module *module, uint64_t offset);

/* A GArray of SourceLine, as from source_map_find, but owned by the site. The first call for a
 * module reads its debug information. */
const GArray *site_lines(Site *site);
