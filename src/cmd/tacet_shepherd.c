/* tacet-shepherd: what tacet-execd starts its tasks from. */
#include <stdio.h>
#include <stdlib.h>

#include "queue/launcher.h"

int main(int argc, char **argv)
{
    if (argc >= 3)
        return launcher_main(argv + 1);
    fputs("tacet-shepherd " TACET_VERSION ": only tacet-execd starts this program\n", stderr);
    return EXIT_FAILURE;
}
