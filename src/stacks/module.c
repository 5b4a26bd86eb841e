#include "stacks/module.h"

#include <inttypes.h>
#include <unistd.h>

#include "stacks/source.h"
#include "stacks/symbols.h"

struct Module {
    char *name;
    Dwfl *session;
    Dwfl_Module *file; /* these two are NULL if it could not be read */
    Elf *elf;
    GArray *symbols;
    SourceMap *sources;
    GHashTable *sites; /* by offset */
};

static void site_free(void *data)
{
    Site *site = data;
    g_free(site->function);
    free(site->rules);
    g_clear_pointer(&site->lines, g_array_unref);
    g_free(site);
}

static void load(Module *module, const char *path, int fd)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_standard_find_debuginfo};
    module->session = dwfl_begin(&callbacks);
    module->file = dwfl_report_elf(module->session, module->name, path, fd, 0, true);
    dwfl_report_end(module->session, NULL, NULL);
    if (!module->file) {
        close(fd);
        return;
    }
    GElf_Addr bias;
    module->elf = dwfl_module_getelf(module->file, &bias);
    module->symbols = symbols_read(module->file);
}

Module *module_new(const char *path, int fd)
{
    Module *module = g_new0(Module, 1);
    module->name = g_path_get_basename(path);
    module->sites = g_hash_table_new_full(NULL, NULL, NULL, site_free);
    if (fd >= 0)
        load(module, path, fd);
    return module;
}

void module_free(Module *module)
{
    g_hash_table_unref(module->sites);
    g_clear_pointer(&module->sources, source_map_free);
    g_clear_pointer(&module->symbols, g_array_unref);
    dwfl_end(module->session);
    g_free(module->name);
    g_free(module);
}

const char *module_name(const Module *module)
{
    return module->name;
}

static uint64_t address_at(Elf *elf, uint64_t offset)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz)
            return offset - segment.p_offset + segment.p_vaddr;
    return offset;
}

static Dwarf_Frame *find_rules(Dwfl_Module *file, uint64_t address)
{
    Dwarf_CFI *(*const tables[])(Dwfl_Module *, Dwarf_Addr *) = {dwfl_module_eh_cfi,
                                                                 dwfl_module_dwarf_cfi};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        Dwarf_Addr bias;
        Dwarf_Frame *rules;
        Dwarf_CFI *table = tables[i](file, &bias);
        if (table && dwarf_cfi_addrframe(table, address - bias, &rules) == 0)
            return rules;
    }
    return NULL;
}

static void look_up(const Module *module, Site *site)
{
    site->function_start = site->address = address_at(module->elf, site->address);
    site->rules = find_rules(module->file, site->address);
    const Symbol *symbol = spans_find(module->symbols, site->address);
    site->named = symbol != NULL;
    if (symbol) {
        site->function = symbol_readable(symbol->name);
        site->function_start = symbol->span.start;
    } else if (site->rules) {
        site->function_start = symbols_unnamed_start(module->elf, site->address);
    }
}

Site *module_site(Module *module, uint64_t offset)
{
    Site *site = g_hash_table_lookup(module->sites, (void *)offset);
    if (site)
        return site;
    site = g_new(Site, 1);
    *site = (Site){.module = module, .address = offset, .function_start = offset};
    if (module->file)
        look_up(module, site);
    if (!site->named)
        site->function = g_strdup_printf("%s+0x%" PRIx64, module->name, site->function_start);
    g_hash_table_insert(module->sites, (void *)offset, site);
    return site;
}

const GArray *site_lines(Site *site)
{
    Module *module = site->module;
    if (!module->sources)
        module->sources = source_map_new(module->file);
    if (!site->lines)
        site->lines = source_map_find(module->sources, site->address);
    return site->lines;
}
