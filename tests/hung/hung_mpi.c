/* MPI jobs that hang, and some that only seem to. The last rank but one is the odd one out. */
#include <mpi.h>
#include <stdlib.h>

#include "hung.h"

static int rank, n_ranks;

static bool is_odd_one(void)
{
    return rank == (n_ranks > 2 ? n_ranks - 2 : 1);
}

static void failing_swap(void)
{
    if (is_odd_one())
        broken_push();
    MPI_Barrier(MPI_COMM_WORLD);
}

static void both_receive(void)
{
    int token;
    MPI_Recv(&token, 1, MPI_INT, rank ^ 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(&token, 1, MPI_INT, rank ^ 1, 0, MPI_COMM_WORLD);
}

static void both_test(void)
{
    int token, done = 0;
    MPI_Request request;
    MPI_Irecv(&token, 1, MPI_INT, rank ^ 1, 0, MPI_COMM_WORLD, &request);
    while (!done)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void skipped_barrier(void)
{
    if (!is_odd_one())
        MPI_Barrier(MPI_COMM_WORLD);
}

static void long_computation(void)
{
    if (is_odd_one())
        compute();
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Nothing in the program counts the rounds. */
static void ping_pong(void)
{
    for (int token = 0;;) {
        if (rank % 2)
            MPI_Recv(&token, 1, MPI_INT, rank ^ 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Ssend(&token, 1, MPI_INT, rank ^ 1, 0, MPI_COMM_WORLD);
        if (rank % 2 == 0)
            MPI_Recv(&token, 1, MPI_INT, rank ^ 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

/* Nearly always in the same call, with only a static variable to show for it. */
static void many_barriers(void)
{
    static atomic_long rounds;
    for (;; rounds++)
        MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    static const Scene scenes[] = {
        SCENE(failing_swap),     SCENE(both_receive), SCENE(both_test),     SCENE(skipped_barrier),
        SCENE(long_computation), SCENE(ping_pong),    SCENE(many_barriers), {0},
    };
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &n_ranks);
    MPI_Barrier(MPI_COMM_WORLD);
    say("ready");
    int status = play_scene(scenes, argv[1]);
    MPI_Finalize();
    return status;
}
