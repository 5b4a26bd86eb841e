#include "stacks/symbols.h"

#include <dwarf.h>
#include <stdbool.h>
#include <string.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier): the C++ runtime's name for it
char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status);

enum { LONGEST_MANGLED_NAME = 4096 };

/* "poll" beats "__poll", and the strong PMPI_Recv its weak alias. */
static int merit_of(const char *name, const GElf_Sym *symbol)
{
    int binding = GELF_ST_BIND(symbol->st_info);
    return (binding != STB_LOCAL) * 100 - (int)strspn(name, "_") * 2 + (binding == STB_GLOBAL);
}

static int compare_merits(const void *a, const void *b)
{
    return ((const Symbol *)a)->merit - ((const Symbol *)b)->merit;
}

GArray *symbols_read(Dwfl_Module *file)
{
    GArray *symbols = g_array_new(FALSE, FALSE, sizeof(Symbol));
    for (int i = 1, count = dwfl_module_getsymtab(file); i < count; i++) {
        GElf_Sym entry;
        GElf_Addr start;
        const char *name = dwfl_module_getsym_info(file, i, &entry, &start, NULL, NULL, NULL);
        if (!name || !*name || !entry.st_size || GELF_ST_TYPE(entry.st_info) != STT_FUNC)
            continue;
        Symbol symbol = {{start, start + entry.st_size}, name, merit_of(name, &entry)};
        g_array_append_val(symbols, symbol);
    }
    g_array_sort(symbols, compare_merits);
    spans_sort(symbols);
    return symbols;
}

/* .eh_frame_hdr, as every linker writes it. Addresses count from its own. */
typedef struct {
    uint8_t version, frames_encoding, count_encoding, entry_encoding;
    int32_t frames;
    uint32_t count;
    struct {
        int32_t function, description;
    } entries[];
} UnwindIndex;

static const UnwindIndex *find_unwind_index(Elf *elf, uint64_t *address)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_GNU_EH_FRAME || segment.p_filesz < sizeof(UnwindIndex))
            continue;
        Elf_Data *data =
            elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_WORD);
        const UnwindIndex *index = data ? data->d_buf : NULL;
        *address = segment.p_vaddr;
        bool usable = index && index->count_encoding == DW_EH_PE_udata4 &&
                      index->entry_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4) &&
                      index->count <= (data->d_size - sizeof *index) / sizeof *index->entries;
        return usable ? index : NULL;
    }
    return NULL;
}

uint64_t symbols_unnamed_start(Elf *elf, uint64_t address)
{
    uint64_t base = 0, best = address;
    const UnwindIndex *index = find_unwind_index(elf, &base);
    for (size_t low = 0, high = index ? index->count : 0; low < high;) {
        size_t middle = (low + high) / 2;
        uint64_t start = base + (uint64_t)(int64_t)index->entries[middle].function;
        if (start <= address) {
            best = start;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return best;
}

static void drop_parameters(char *name)
{
    int depth = 0;
    for (char *at = strrchr(name, ')'); at && at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth == 0) {
            *at = 0;
            return;
        }
    }
}

static bool is_clone_suffix(const char *suffix)
{
    static const char *const kinds[] = {".cold", ".constprop", ".isra",      ".part",
                                        ".llvm", ".lto_priv",  ".localalias"};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (g_str_has_prefix(suffix, kinds[i]))
            return true;
    return false;
}

char *symbol_readable(const char *name)
{
    size_t length = 1;
    while (name[length] && name[length] != '@' && !is_clone_suffix(name + length))
        length++;
    char *bare = g_strndup(name, length);
    if (!g_str_has_prefix(bare, "_Z") || length > LONGEST_MANGLED_NAME)
        return bare;

    int status;
    char *demangled = __cxa_demangle(bare, NULL, NULL, &status);
    if (!demangled)
        return bare;
    g_free(bare);
    drop_parameters(demangled);
    return demangled;
}
