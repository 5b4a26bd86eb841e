/* Audits a ring of three. "%" cuts the input into the LFT dump, the SL-to-VL dump and the SLs. */
#include "fuzz.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "report/render.h"

static const char ring[] = "switchguid=0x1\nSwitch 3 \"a\" # \"a\" lid 4\n[1] \"b\"[2]\n"
                           "switchguid=0x2\nSwitch 3 \"b\" # \"b\" lid 5\n[1] \"c\"[2]\n"
                           "switchguid=0x3\nSwitch 3 \"c\" # \"c\" lid 6\n[1] \"a\"[2]\n"
                           "caguid=0x10\nCa 1 \"x\"\n[1] \"a\"[3] # lid 1\n"
                           "caguid=0x20\nCa 1 \"y\"\n[1] \"b\"[3] # lid 2\n"
                           "caguid=0x30\nCa 1 \"z\"\n[1] \"c\"[3] # lid 3\n";

enum { TOPOLOGY, TABLES, LANES, LEVELS, N_FILES };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *input = g_strndup((const char *)data, size);
    g_autofree char *text = g_strconcat(ring, "%", input, NULL);
    g_auto(GStrv) parts = g_strsplit(text, "%", N_FILES);
    char paths[N_FILES][32];
    int fds[N_FILES];
    size_t n = g_strv_length(parts);
    for (size_t i = 0; i < n; i++) {
        fds[i] = memfd_create("part", 0);
        dprintf(fds[i], "%s", parts[i]);
        snprintf(paths[i], sizeof paths[i], "/proc/self/fd/%d", fds[i]);
    }
    StudyRequest request = {.topology = paths[TOPOLOGY],
                            .lmc = -1,
                            .n_threads = 1,
                            .lft_dump = paths[TABLES],
                            .vl_dump = n > LANES ? paths[LANES] : NULL,
                            .path_sls = n > LEVELS ? paths[LEVELS] : NULL};
    g_autoptr(Study) study = study_make(&request, NULL);
    if (study && size % 64 == 0) /* seldom, since it is slow */
        study_try_patterns(study, 1);
    g_autoptr(GString) report = g_string_new(NULL);
    if (study)
        study_write_text(&(Output){.text = report, .fd = -1}, study);
    while (n-- > 0)
        close(fds[n]);
    return 0;
}
