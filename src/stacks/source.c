#include "stacks/source.h"

#include <dwarf.h>
#include <stdbool.h>

#include "stacks/spans.h"

enum { DEEPEST_SCOPE = 200 };

typedef struct {
    Span span;
    Dwarf_Die die;
} Unit;

struct SourceMap {
    Dwarf_Addr bias;
    GArray *units; /* our own index, because clang leaves out the one that libdw would use */
};

SourceMap *source_map_new(Dwfl_Module *file)
{
    SourceMap *map = g_new0(SourceMap, 1);
    map->units = g_array_new(FALSE, FALSE, sizeof(Unit));
    Dwarf *dwarf = dwfl_module_getdwarf(file, &map->bias);
    Unit unit;
    for (Dwarf_CU *at = NULL;
         dwarf && dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit.die, NULL) == 0;) {
        Dwarf_Addr base;
        for (ptrdiff_t next = 0;
             (next = dwarf_ranges(&unit.die, next, &base, &unit.span.start, &unit.span.end)) > 0;)
            if (unit.span.start && unit.span.start < unit.span.end) /* 0: dropped by the linker */
                g_array_append_val(map->units, unit);
    }
    spans_sort(map->units);
    return map;
}

void source_map_free(SourceMap *map)
{
    g_array_unref(map->units);
    g_free(map);
}

static const char *function_name(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    if (!name || !g_str_has_prefix(name, "_Z"))
        name = dwarf_diename(die);
    return name && *name ? name : "(inlined)";
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(die, name, &attribute), &number);
    return number;
}

/* The innermost function so far was at this call, and the inlined one becomes the innermost. */
static void enter_inlined(GArray *lines, Dwarf_Die *unit, Dwarf_Die *call)
{
    SourceLine *caller = &g_array_index(lines, SourceLine, 0);
    Dwarf_Files *files;
    if (dwarf_getsrcfiles(unit, &files, NULL) == 0)
        caller->file = dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL);
    caller->line = (int)number_of(call, DW_AT_call_line);
    SourceLine callee = {.inlined = function_name(call)};
    g_array_prepend_val(lines, callee);
}

/* Functions lie within these whatever their own addresses, as Fortran's contained ones do. */
static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
           tag == DW_TAG_lexical_block || tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
}

static bool descend(GArray *lines, Dwarf_Die *unit, Dwarf_Die *scope, uint64_t address, int depth)
{
    Dwarf_Die child;
    if (depth > DEEPEST_SCOPE || dwarf_child(scope, &child) != 0)
        return false;
    do {
        int tag = dwarf_tag(&child);
        bool inlined = tag == DW_TAG_inlined_subroutine;
        if (!inlined && !may_hold_functions(tag))
            continue;
        bool holds = dwarf_haspc(&child, address) == 1;
        if (holds && inlined)
            enter_inlined(lines, unit, &child);
        if (((holds || !inlined) && descend(lines, unit, &child, address, depth + 1)) || holds)
            return true;
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

GArray *source_map_find(const SourceMap *map, uint64_t address)
{
    GArray *lines = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(SourceLine)), 1);
    address -= map->bias;
    Unit *unit = spans_find(map->units, address);
    if (!unit)
        return lines;
    descend(lines, &unit->die, &unit->die, address, 0);

    SourceLine *innermost = &g_array_index(lines, SourceLine, 0);
    Dwarf_Line *line = dwarf_getsrc_die(&unit->die, address);
    if (line && dwarf_lineno(line, &innermost->line) == 0)
        innermost->file = dwarf_linesrc(line, NULL, NULL);
    return lines;
}
