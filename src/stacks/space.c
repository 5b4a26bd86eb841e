#include "stacks/space.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "proc/procfs.h"
#include "stacks/memory.h"

#define DELETED " (deleted)"
enum { REST_PER_REFRESH = 20 /* times as long as the refresh took */ };

typedef struct {
    Span span;
    uint64_t offset;
    char *file; /* device, inode and path: the key in the module table */
    const char *path;
    Module *module; /* NULL until needed */
} Mapping;

struct Space {
    GHashTable *modules;
    pid_t tid;
    char *program;
    GArray *code; /* of Mapping */
    Span statics;
    int64_t next_refresh;
};

GHashTable *module_table_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)module_free);
}

static void mapping_clear(void *mapping)
{
    g_free(((Mapping *)mapping)->file);
}

Space *space_new(GHashTable *modules)
{
    Space *space = g_new0(Space, 1);
    space->modules = modules;
    space->code = g_array_new(FALSE, FALSE, sizeof(Mapping));
    g_array_set_clear_func(space->code, mapping_clear);
    return space;
}

void space_free(Space *space)
{
    g_array_unref(space->code);
    g_free(space->program);
    g_free(space);
}

static char *after_word(char *text)
{
    text += strcspn(text, " ");
    return text + strspn(text, " ");
}

/* The line reads "START-END PERMISSIONS OFFSET DEVICE INODE PATH". */
static void add_mapping(Space *space, char *line)
{
    char *permissions = after_word(line), *offset = after_word(permissions);
    char *file = after_word(offset), *path = after_word(after_word(file));
    if (!*file)
        return;
    Span span = {.start = strtoull(line, &line, 16)};
    span.end = strtoull(line + 1, NULL, 16);

    if (permissions[2] == 'x') {
        Mapping mapping = {span, strtoull(offset, NULL, 16), g_strdup(file), NULL, NULL};
        mapping.path = mapping.file + (path - file);
        g_array_append_val(space->code, mapping);
    } else if (permissions[1] == 'w' && g_strcmp0(path, space->program) == 0) {
        space->statics = span;
    } else if (permissions[1] == 'w' && !*path && span.start == space->statics.end) {
        space->statics.end = span.end; /* those that start as zero */
    }
}

void space_go_through(Space *space, pid_t tid)
{
    space->tid = tid;
}

bool space_refresh(Space *space)
{
    int64_t start = g_get_monotonic_time();
    if (start < space->next_refresh)
        return false;
    g_autoptr(GString) maps = procfs_read_all(space->tid, "maps");
    if (!maps || !maps->len)
        return false;

    g_autofree char *link = g_strdup_printf("/proc/%d/exe", space->tid);
    g_free(space->program);
    space->program = g_file_read_link(link, NULL);
    space->statics = (Span){0};
    g_array_set_size(space->code, 0);
    Lines lines = {.rest = maps->str};
    for (char *line; (line = lines_next(&lines));)
        add_mapping(space, line);
    space->next_refresh = start + (g_get_monotonic_time() - start) * REST_PER_REFRESH;
    return true;
}

static int copy_vdso(pid_t tid, Span span)
{
    size_t size = span.end - span.start;
    g_autofree char *image = g_malloc(size);
    int fd = memfd_create("vdso", MFD_CLOEXEC);
    if (fd < 0 || write(fd, image, memory_read(tid, span.start, image, size)) > 0)
        return fd;
    close(fd);
    return -1;
}

static int open_mapped_file(const Space *space, const Mapping *mapping)
{
    if (strcmp(mapping->path, "[vdso]") == 0)
        return copy_vdso(space->tid, mapping->span);
    if (mapping->path[0] != '/')
        return -1;
    /* The first and the last of these still reach a file that a rebuild has replaced, the last for
     * root alone. The second sees into the process's container. */
    g_autofree char *name = g_strcmp0(mapping->path, space->program) == 0 ? g_strdup("exe")
                            : !g_str_has_suffix(mapping->path, DELETED)
                                ? g_strconcat("root", mapping->path, NULL)
                                : g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64,
                                                  mapping->span.start, mapping->span.end);
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", space->tid, name);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

static Module *find_module(const Space *space, const Mapping *mapping)
{
    Module *module = g_hash_table_lookup(space->modules, mapping->file);
    if (module)
        return module;
    g_autofree char *path = g_strdup(*mapping->path ? mapping->path : "[anonymous]");
    if (g_str_has_suffix(path, DELETED))
        path[strlen(path) - strlen(DELETED)] = 0;
    module = module_new(path, open_mapped_file(space, mapping));
    g_hash_table_insert(space->modules, g_strdup(mapping->file), module);
    return module;
}

Site *space_site(Space *space, uint64_t address)
{
    Mapping *mapping = spans_find(space->code, address);
    if (!mapping)
        return NULL;
    if (!mapping->module)
        mapping->module = find_module(space, mapping);
    return module_site(mapping->module, address - mapping->span.start + mapping->offset);
}

Span space_statics(const Space *space)
{
    return space->statics;
}

bool space_is_program(const Space *space, uint64_t code_address)
{
    const Mapping *mapping = spans_find(space->code, code_address);
    return mapping && g_strcmp0(mapping->path, space->program) == 0;
}
