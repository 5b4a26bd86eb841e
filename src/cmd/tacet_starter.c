/* tacet-starter: Grid Engine's starter_method. */
#include "gridengine/starter.h"

int main(int argc, char **argv)
{
    return starter_main(argv + (argc > 0));
}
