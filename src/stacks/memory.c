#include "stacks/memory.h"

#include <glib.h>
#include <sys/uio.h>

#include "stacks/digest.h"

size_t memory_read(pid_t tid, uint64_t address, void *bytes, size_t size)
{
    struct iovec here = {bytes, size}, there = {(void *)address, size};
    ssize_t n_read = process_vm_readv(tid, &here, 1, &there, 1, 0);
    return n_read < 0 ? 0 : (size_t)n_read;
}

void stack_copy_take(StackCopy *copy, pid_t tid, uint64_t start)
{
    copy->tid = tid;
    copy->start = start;
    copy->size = memory_read(tid, start, copy->bytes, sizeof copy->bytes);
}

size_t stack_copy_read(const StackCopy *copy, uint64_t address, void *bytes, size_t size)
{
    uint64_t offset = address - copy->start;
    size_t copied = offset < copy->size ? MIN(size, copy->size - offset) : 0;
    if (copied)
        memcpy(bytes, copy->bytes + offset, copied);
    if (copied == size)
        return size;
    return copied + memory_read(copy->tid, address + copied, (char *)bytes + copied, size - copied);
}

bool stack_copy_word(const StackCopy *copy, uint64_t address, uint64_t *word)
{
    return stack_copy_read(copy, address, word, sizeof *word) == sizeof *word;
}

static uint64_t digest_range(const StackCopy *copy, uint64_t digest, uint64_t start, uint64_t end)
{
    uint8_t chunk[16384];
    for (uint64_t at = start; at < end; at += sizeof chunk)
        digest = digest_bytes(digest, chunk,
                              stack_copy_read(copy, at, chunk, MIN(sizeof chunk, end - at)));
    return digest;
}

uint64_t stack_copy_digest(const StackCopy *copy, uint64_t digest, uint64_t start, uint64_t end,
                           size_t reach)
{
    if (end <= start || end - start <= 2 * reach)
        return digest_range(copy, digest, start, end);
    return digest_range(copy, digest_range(copy, digest, start, start + reach), end - reach, end);
}
