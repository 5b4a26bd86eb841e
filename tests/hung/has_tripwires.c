/* Succeeds if the kernel lets this user set a hardware breakpoint. */
#include <unistd.h>

#include "stacks/tripwire.h"

int main(void)
{
    return tripwire_set(getpid(), (uintptr_t)main) < 0;
}
