/* One thread waits in umad_recv and hands what arrives to the loop, which sends for itself. The
 * loop could poll a real device, but not the simulator's, whose descriptors the kernel does not
 * know. */
#include "transport/umad.h"

#include <endian.h>
#include <errno.h>
#include <glib-unix.h>
#include <infiniband/umad.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/error.h"
#include "base/huddle.h"
#include "base/pool.h"
#include "wire/sa.h"
#include "wire/smp.h"

enum { MOST_ARRIVALS_WAITING = 4096, BATCHES_A_TURN = 16, READER_PATIENCE_MS = 300 };
enum { BEHIND_BY = 64, MOST_LET_IN = 512 }; /* arrivals */
#define REOPEN_PERIOD SECONDS(1)

typedef struct Arrival {
    struct Arrival *next;
    size_t length; /* 0 once it has been delivered */
    _Alignas(8) uint8_t umad[sizeof(ib_user_mad_t) + MAD_SIZE];
} Arrival;

typedef struct {
    Transport transport;
    UmadPort port;
    Log *log;
    Timer reopener;
    guint watch;
    GByteArray *outgoing;
    Huddle huddle;
    unsigned n_awaited; /* answers to our requests */
    Arrival *looked_at; /* the latest in the inbox that let_queries_in has seen */
    unsigned n_let_in;
    Thread *reader; /* NULL while the port is closed */

    /* Shared with the reader. */
    Pool *pool;
    int doorbell;
    _Atomic(Arrival *) inbox; /* the latest first */
    atomic_bool loop_is_awake;
    atomic_bool must_stop;
    atomic_int reader_ended; /* an errno value, or 0 while it runs */
} Umad;

static void post(Umad *umad, Arrival *arrival)
{
    arrival->next = atomic_load_explicit(&umad->inbox, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&umad->inbox, &arrival->next, arrival)) {
    }
    if (!atomic_exchange(&umad->loop_is_awake, true))
        eventfd_write(umad->doorbell, 1);
}

/* A long message stays at the head of the kernel's queue until it is read whole. No request that we
 * serve is that long, so its first packet is enough to refuse it by. */
static int read_long_message(Umad *umad, Arrival *arrival, int length)
{
    g_autofree void *whole = g_malloc(umad_size() + (size_t)length);
    int result = umad_recv(umad->port.handle, whole, &length, 0);
    if (result >= 0)
        memcpy(arrival->umad, whole, umad_size() + MAD_SIZE);
    return result;
}

/* Returns 0, or an errno value. */
static int read_one(Umad *umad, Arrival *arrival)
{
    int length = MAD_SIZE;
    errno = 0;
    int result = umad_recv(umad->port.handle, arrival->umad, &length, -1);
    if (result < 0 && errno == ENOSPC && length > MAD_SIZE)
        result = read_long_message(umad, arrival, length);
    if (result < 0)
        return errno ? errno : -result;
    arrival->length = MIN((size_t)length, MAD_SIZE);
    return arrival->length < MAD_HEADER_SIZE ? EAGAIN : 0;
}

/* Reading on up to the answer that stop_reader draws leaves none in the simulator's library, whose
 * exit handler deadlocks with a packet in hand. */
static void read_until_stopped(void *data)
{
    Umad *umad = data;
    int failure = 0;
    for (bool is_last = false; !is_last && (!failure || failure == EINTR || failure == EAGAIN);) {
        Arrival *arrival = pool_get(umad->pool);
        if (!arrival) {
            is_last = umad->must_stop;
            g_usleep(1000); /* the loop is behind, so let the kernel's queue take the strain */
        } else if ((failure = read_one(umad, arrival))) {
            pool_put(umad->pool, arrival);
        } else {
            is_last = umad->must_stop && get32(umad_get_mad(arrival->umad), MAD_OWN_TID) == 0;
            post(umad, arrival);
        }
    }
    umad->reader_ended = failure ? failure : ECANCELED;
    eventfd_write(umad->doorbell, 1);
}

static MadAddress address_from_wire(const ib_mad_addr_t *wire)
{
    MadAddress address = {.lid = be16toh(wire->lid),
                          .pkey_index = wire->pkey_index,
                          .qp = be32toh(wire->qpn),
                          .sl = wire->sl,
                          .path_bits = wire->path_bits,
                          .has_grh = wire->grh_present,
                          .gid_index = wire->gid_index,
                          .hop_limit = wire->hop_limit,
                          .traffic_class = wire->traffic_class,
                          .flow_label = be32toh(wire->flow_label)};
    memcpy(address.gid, wire->gid, sizeof address.gid);
    return address;
}

static ib_mad_addr_t address_to_wire(const MadAddress *address)
{
    ib_mad_addr_t wire = {.lid = htobe16(address->lid),
                          .pkey_index = address->pkey_index,
                          .qpn = htobe32(address->qp),
                          .qkey = htobe32(address->qp ? SA_Q_KEY : 0),
                          .sl = address->sl,
                          .path_bits = address->path_bits,
                          .grh_present = address->has_grh,
                          .gid_index = address->gid_index,
                          .hop_limit = address->hop_limit,
                          .traffic_class = address->traffic_class,
                          .flow_label = htobe32(address->flow_label)};
    memcpy(wire.gid, address->gid, sizeof wire.gid);
    return wire;
}

/* The last answer may start the routing threads, which want every CPU. */
static void count_answer(Umad *umad)
{
    umad->n_awaited -= umad->n_awaited > 0;
    if (umad->n_awaited)
        huddle_count_packet(&umad->huddle);
    else
        huddle_break_up(&umad->huddle);
}

static void deliver(Umad *umad, Arrival *arrival, bool is_behind)
{
    const ib_user_mad_t *header = (const ib_user_mad_t *)arrival->umad;
    Mad mad = {address_from_wire(&header->addr), header->status != 0, arrival->length,
               umad_get_mad(arrival->umad)};
    arrival->length = 0;
    if (mad.timed_out || get8(mad.bytes, MAD_IS_RESPONSE))
        count_answer(umad);
    umad->transport.is_behind = is_behind;
    umad->transport.receive(umad->transport.receiver, &mad);
}

/* Gets change nothing, so their order does not matter. They stay in the inbox, whose arrivals the
 * reader no longer touches. */
static void let_queries_in(Transport *transport)
{
    Umad *umad = (Umad *)transport;
    Arrival *latest = umad->inbox, *seen = umad->looked_at;
    umad->looked_at = latest;
    for (Arrival *arrival = latest; arrival != seen; arrival = arrival->next) {
        const uint8_t *mad = umad_get_mad(arrival->umad);
        if (!umad_status(arrival->umad) && get8(mad, MAD_CLASS) == CLASS_SA &&
            get8(mad, MAD_METHOD) == METHOD_GET)
            deliver(umad, arrival, ++umad->n_let_in > MOST_LET_IN);
    }
}

static void deliver_in_order(Umad *umad)
{
    Arrival *latest = atomic_exchange(&umad->inbox, NULL), *first = NULL;
    umad->looked_at = NULL;
    umad->n_let_in = 0;
    size_t n_left = 0;
    for (Arrival *next; latest; latest = next, n_left++) {
        next = latest->next;
        latest->next = first;
        first = latest;
    }
    for (Arrival *next; first; first = next, n_left--) {
        next = first->next;
        /* A storm of queries gains as much as a sweep does, but not at routing's expense. */
        if (get8(umad_get_mad(first->umad), MAD_CLASS) == CLASS_SA &&
            !background_is_working(umad->reopener.clock))
            huddle_count_packet(&umad->huddle);
        if (first->length)
            deliver(umad, first, n_left > BEHIND_BY);
        pool_put(umad->pool, first);
    }
}

static void close_port(Umad *umad)
{
    g_clear_pointer(&umad->reader, thread_join);
    umad_port_close(&umad->port);
}

static bool open_port(Umad *umad, GError **error)
{
    if (!umad_port_open(&umad->port, error))
        return false;
    umad->reader_ended = 0;
    umad->reader = thread_start("umad reader", read_until_stopped, umad);
    return true;
}

static void reopen(void *data)
{
    Umad *umad = data;
    bool is_passive = umad->port.is_passive;
    bool is_back = umad_port_choose(&umad->port, umad->port.guid, NULL);
    umad->port.is_passive = is_passive;
    if (is_back && open_port(umad, NULL))
        log_line(umad->log, LEVEL_MILESTONE, "%s is open again", umad->port.name);
    else
        timer_start(&umad->reopener, REOPEN_PERIOD);
}

static gboolean on_doorbell(int fd, GIOCondition condition G_GNUC_UNUSED, void *data)
{
    Umad *umad = data;
    for (int turn = 0; turn < BATCHES_A_TURN && umad->inbox; turn++)
        deliver_in_order(umad);
    if (umad->inbox)
        return G_SOURCE_CONTINUE; /* the bell still rings, and other sources get their turn */

    eventfd_t rings;
    eventfd_read(fd, &rings);
    umad->loop_is_awake = false;
    deliver_in_order(umad);
    if (umad->reader && umad->reader_ended) {
        log_line(umad->log, LEVEL_ERROR, "Lost %s: %s; waiting for it to come back",
                 umad->port.name, g_strerror(umad->reader_ended));
        close_port(umad);
        timer_start(&umad->reopener, REOPEN_PERIOD);
    }
    return G_SOURCE_CONTINUE;
}

static bool send_mad(Transport *transport, const Mad *mad, unsigned timeout_ms, GError **error)
{
    enum { RMPP_RETRIES = 3 };
    Umad *umad = (Umad *)transport;
    if (!umad->reader)
        return error_set(error, ERR_SYSTEM, "%s is closed", umad->port.name);

    umad->n_awaited += timeout_ms > 0;
    g_byte_array_set_size(umad->outgoing, (guint)(sizeof(ib_user_mad_t) + mad->length));
    ib_user_mad_t *header = (ib_user_mad_t *)umad->outgoing->data;
    *header = (ib_user_mad_t){.addr = address_to_wire(&mad->peer)};
    memcpy(umad_get_mad(header), mad->bytes, mad->length);

    unsigned class = get8(mad->bytes, MAD_CLASS);
    int agent = class == CLASS_SA            ? umad->port.sa_agent
                : class == CLASS_PERFORMANCE ? umad->port.performance_agent
                : class == CLASS_SMP         ? umad->port.smp_agent
                                             : umad->port.directed_agent;
    int retries = class == CLASS_SA && get8(mad->bytes, RMPP_ACTIVE) ? RMPP_RETRIES : 0;
    return umad_send(umad->port.handle, agent, header, (int)mad->length, (int)timeout_ms,
                     retries) >= 0 ||
           error_set_errno(error, errno, "%s", umad->port.name);
}

/* Nothing interrupts umad_recv everywhere but a message, so ask the local port a question. */
static bool stop_reader(Umad *umad)
{
    uint8_t bytes[MAD_SIZE];
    smp_init(bytes, METHOD_GET, ATTR_NODE_INFO, 0);
    smp_direct(bytes, &(Path){0});
    umad->must_stop = true;
    Mad question = {.peer.lid = LID_PERMISSIVE, .length = sizeof bytes, .bytes = bytes};
    send_mad(&umad->transport, &question, READER_PATIENCE_MS / 2, NULL);

    eventfd_t rings;
    struct pollfd bell = {umad->doorbell, POLLIN, 0};
    while (!umad->reader_ended && poll(&bell, 1, READER_PATIENCE_MS) > 0)
        eventfd_read(umad->doorbell, &rings);
    return umad->reader_ended;
}

static void free_transport(Transport *transport)
{
    Umad *umad = (Umad *)transport;
    timer_stop(&umad->reopener);
    huddle_break_up(&umad->huddle);
    g_source_remove(umad->watch);
    if (umad->reader && !stop_reader(umad))
        return; /* the reader still uses all this; the process is about to end anyway */
    if (umad->reader)
        close_port(umad);
    close(umad->doorbell);
    pool_free(umad->pool);
    g_byte_array_unref(umad->outgoing);
    g_free(umad);
}

Transport *umad_transport_open(const UmadPort *port, Clock *clock, Log *log, GError **error)
{
    Umad *umad = g_new0(Umad, 1);
    umad->transport = (Transport){.send = send_mad,
                                  .free = free_transport,
                                  .let_queries_in = let_queries_in,
                                  .name = umad->port.name};
    umad->port = *port;
    umad->log = log;
    umad->outgoing = g_byte_array_new();
    umad->pool = pool_new(sizeof(Arrival), MOST_ARRIVALS_WAITING);
    umad->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (!umad->pool || umad->doorbell < 0)
        g_error("cannot set up the transport: %s", g_strerror(errno));
    umad->watch = g_unix_fd_add(umad->doorbell, G_IO_IN, on_doorbell, umad);
    huddle_init(&umad->huddle, clock);
    timer_init(&umad->reopener, clock, reopen, umad);
    if (open_port(umad, error))
        return &umad->transport;
    free_transport(&umad->transport);
    return NULL;
}
