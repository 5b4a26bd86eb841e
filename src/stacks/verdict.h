/* Whether a thread gets anywhere, from its samples alone. In doubt, it does. */
#pragma once

#include "stacks/sample.h"

typedef enum { VERDICT_SPINNING, VERDICT_BLOCKED, VERDICT_PROGRESSING, N_VERDICTS } Verdict;

typedef enum {
    BECAUSE_STATES_RECUR,
    BECAUSE_NEVER_RAN,
    BECAUSE_TOO_FEW_SAMPLES,
    BECAUSE_DATA_MOVED,
    BECAUSE_CALL_RETURNED,
    BECAUSE_STATE_CHANGES,
    BECAUSE_MEMORY_CHANGES,
    BECAUSE_MOVED_ON,
    BECAUSE_ENDED,
} Reason;

typedef struct {
    Verdict verdict;
    Reason reason;
    bool waits;      /* it is stuck, mostly in a library that polls or sleeps */
    size_t n_states; /* how many different ones the samples showed */
} Judgement;

/* Other threads write to memory too. Set heed_memory when none of them can account for a change. */
Judgement verdict_judge(const Sample *samples, size_t n_samples, bool heed_memory);
