/* Reading another process's memory. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Returns how many bytes could be read from address on. */
size_t memory_read(pid_t tid, uint64_t address, void *bytes, size_t size);

/* The top of a thread's stack, copied at one instant. */
typedef struct {
    pid_t tid;
    uint64_t start;
    size_t size;
    uint8_t bytes[16384];
} StackCopy;

void stack_copy_take(StackCopy *copy, pid_t tid, uint64_t start);

/* What the copy lacks comes from the live thread: frames that far out seldom change. */
size_t stack_copy_read(const StackCopy *copy, uint64_t address, void *bytes, size_t size);
bool stack_copy_word(const StackCopy *copy, uint64_t address, uint64_t *word);

/* Adds the memory from start to end to a digest; of a long range, only reach bytes at each end. */
uint64_t stack_copy_digest(const StackCopy *copy, uint64_t digest, uint64_t start, uint64_t end,
                           size_t reach);
