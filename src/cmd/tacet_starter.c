/* tacet-starter: Grid Engine's starter_method. */
#include <stdio.h>
#include <string.h>

#include "gridengine/starter.h"

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--version") == 0)
        return puts("tacet-starter " TACET_VERSION) < 0;
    return starter_main(argv + (argc > 0));
}
