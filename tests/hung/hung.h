/* What the programs here share. Each takes the name of a scene, and prints "ready" when it is set.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define FUNCTION static __attribute__((noinline, unused))
#define SCENE(name)                                                                                \
    {                                                                                              \
#name, name                                                                                \
    }

typedef struct {
    const char *name;
    void (*play)(void);
} Scene;

static inline int play_scene(const Scene *scenes, const char *name)
{
    for (; name && scenes->name; scenes++)
        if (strcmp(scenes->name, name) == 0) {
            scenes->play();
            return 0;
        }
    fputs("no such scene\n", stderr);
    return 2;
}

static inline void say(const char *line)
{
    puts(line);
    fflush(stdout);
}

typedef struct Node {
    struct Node *next;
} Node;

/* The fault: it expects the new value, so it never succeeds. */
static inline __attribute__((always_inline)) bool cmpset_ptr(Node *_Atomic *place, Node *new)
{
    Node *expected = new;
    return atomic_compare_exchange_strong(place, &expected, new);
}

FUNCTION void broken_push(void)
{
    static Node *_Atomic head;
    static Node node;
    do
        node.next = head;
    while (!cmpset_ptr(&head, &node));
}

/* All of its state is in one floating-point register. */
FUNCTION void compute(void)
{
    for (double x = 1; x > 0;)
        x += 1 / x;
    say("overflow");
}
