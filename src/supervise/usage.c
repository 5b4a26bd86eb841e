#include "supervise/usage.h"

static Sample merge(Sample earlier, Sample later)
{
    later.memory = MAX(earlier.memory, later.memory);
    return later;
}

static void append(Timeline *timeline, Sample sample)
{
    Sample *end = timeline->points + timeline->length;
    if (timeline->length && timeline->spacing &&
        end[-1].time / timeline->spacing == sample.time / timeline->spacing)
        end[-1] = merge(end[-1], sample);
    else
        timeline->points[timeline->length++] = sample;
}

void timeline_add(Timeline *timeline, Sample sample)
{
    if (timeline->length == TIMELINE_POINTS) {
        timeline->spacing = sample.time / (TIMELINE_POINTS / 2) + 1;
        timeline->length = 0;
        for (unsigned i = 0; i < TIMELINE_POINTS; i++)
            append(timeline, timeline->points[i]);
    }
    append(timeline, sample);
}
