#include "sm/mirror.h"

#include <string.h>
#include <zstd.h>

#include "sm/election.h"

/* A piece keeps SMInfo's GUID and key. The low bits of its modifier are its place. */
enum { PIECE_EDITION = BYTES(16, 4), PIECE_PARCEL_SIZE = BYTES(20, 4) };
enum { PIECE_DATA_AT = 24, PIECE_SIZE = SMP_DATA_SIZE - PIECE_DATA_AT };
enum { PIECE_MODIFIER = 0x74000000, PIECE_PLACE = 0x00FFFFFF };

enum { WINDOW_LOG = 27, BURST_OF_UPDATES = 4, REST_FOR_EACH_MOMENT_OF_WORK = 10 };
#define UPDATE_PERIOD MILLISECONDS(250)

typedef struct {
    Callback *shared;
    void *data;
    unsigned turns_left;
} Waiter;

static size_t count_pieces(size_t size)
{
    return (size + PIECE_SIZE - 1) / PIECE_SIZE;
}

static size_t piece_size(const Parcel *parcel, size_t place)
{
    return MIN(PIECE_SIZE, parcel->bytes->len - place * PIECE_SIZE);
}

static void parcel_clear(Parcel *parcel)
{
    g_clear_pointer(&parcel->bytes, g_byte_array_unref);
    *parcel = (Parcel){0};
}

uint32_t mirror_edition(const Mirror *mirror)
{
    return mirror->editions[0].number;
}

bool mirror_is_in_step(const Mirror *mirror, const Rival *rival)
{
    return rival->edition == mirror_edition(mirror) &&
           mirror->editions[0].version == mirror->version(mirror->data);
}

static void add_edition(Mirror *mirror, Edition edition)
{
    size_t last = G_N_ELEMENTS(mirror->editions) - 1;
    g_clear_pointer(&mirror->editions[last].text, g_bytes_unref);
    memmove(mirror->editions + 1, mirror->editions, last * sizeof(Edition));
    mirror->editions[0] = edition;
}

/* A number need only differ from those of the few editions that other managers still hold. */
static void refresh(Mirror *mirror)
{
    uint64_t version = mirror->version(mirror->data);
    if (version == mirror->editions[0].version)
        return;
    uint32_t number = g_int64_hash(&mirror->election->own_guid) * 2654435761U +
                      (uint32_t)clock_now(mirror->starter.clock) + mirror_edition(mirror) * 31;
    add_edition(mirror, (Edition){MAX(number, 1), mirror->pack(mirror->data), version});
}

/* base may be NULL. */
static GByteArray *compress(GBytes *text, GBytes *base)
{
    size_t size, base_size = 0;
    const void *bytes = g_bytes_get_data(text, &size);
    const void *prefix = base ? g_bytes_get_data(base, &base_size) : NULL;
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setParameter(context, ZSTD_c_windowLog, WINDOW_LOG);
    ZSTD_CCtx_setParameter(context, ZSTD_c_enableLongDistanceMatching, base != NULL);
    ZSTD_CCtx_refPrefix(context, prefix, base_size);
    size_t room = ZSTD_compressBound(size);
    uint8_t *packed = g_malloc(room);
    size = ZSTD_compress2(context, packed, room, bytes, size);
    g_assert(!ZSTD_isError(size));
    ZSTD_freeCCtx(context);
    return g_byte_array_new_take(packed, size);
}

/* NULL if the parcel is damaged, too long, or was made for another base. */
static GBytes *expand(const GByteArray *parcel, GBytes *base)
{
    unsigned long long size = ZSTD_getFrameContentSize(parcel->data, parcel->len);
    if (size > MIRROR_MOST_BYTES)
        return NULL;
    size_t base_size = 0;
    const void *prefix = base ? g_bytes_get_data(base, &base_size) : NULL;
    g_autofree char *text = g_malloc(size);
    ZSTD_DCtx *context = ZSTD_createDCtx();
    ZSTD_DCtx_refPrefix(context, prefix, base_size);
    size_t result = ZSTD_decompressDCtx(context, text, size, parcel->data, parcel->len);
    ZSTD_freeDCtx(context);
    return result == size ? g_bytes_new_take(g_steal_pointer(&text), size) : NULL;
}

static bool prepare_piece(const Request *request, uint8_t *mad)
{
    const Mirror *mirror = request->owner;
    const Parcel *parcel = &mirror->outgoing;
    const Rival *rival = election_find_rival(mirror->election, mirror->addressee);
    if (!rival)
        return false;
    sm_info_address(mirror->election, rival->guid, &rival->path, PIECE_MODIFIER | request->index,
                    mad);
    uint8_t *data = mad + SMP_DATA_AT;
    put(data, PIECE_EDITION, parcel->edition);
    put(data, PIECE_PARCEL_SIZE, parcel->bytes->len);
    memcpy(data + PIECE_DATA_AT, parcel->bytes->data + (size_t)request->index * PIECE_SIZE,
           piece_size(parcel, request->index));
    return true;
}

static void send_next_piece(Mirror *mirror, const RequestKind *kind)
{
    Parcel *parcel = &mirror->outgoing;
    if (parcel->n_done < count_pieces(parcel->bytes->len))
        requests_submit(
            mirror->election->subnet->requests, &mirror->lane,
            (Request){kind, &mirror->pieces, mirror, .index = (uint32_t)parcel->n_done++});
}

/* One that does not answer is sent nothing more until it polls. */
static void finish_piece(const Request *request, const uint8_t *data, unsigned status G_GNUC_UNUSED)
{
    Mirror *mirror = request->owner;
    Rival *rival = election_find_rival(mirror->election, mirror->addressee);
    if (!rival)
        return;
    if (!data || get64(data, SM_INFO_GUID) != rival->guid) {
        mirror->pieces.cancelled = true;
        election_lose_rival(mirror->election, rival);
        return;
    }
    if (get32(data, SM_INFO_EDITION) == mirror->outgoing.edition)
        rival->edition = mirror->outgoing.edition;
    send_next_piece(mirror, request->kind);
}

static void send_parcel(Mirror *mirror, const Rival *rival)
{
    static const RequestKind kind = {prepare_piece, finish_piece, false};
    GBytes *base = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(mirror->editions); i++)
        if (mirror->editions[i].number == rival->edition)
            base = mirror->editions[i].text;
    mirror->outgoing =
        (Parcel){mirror_edition(mirror), compress(mirror->editions[0].text, base), 0};
    mirror->addressee = rival->guid;
    mirror->pieces.cancelled = false;
    for (size_t i = 0; i < mirror->election->subnet->config->max_wire_smps_per_device; i++)
        send_next_piece(mirror, &kind);
}

static bool follows(const Rival *rival)
{
    return rival && rival->is_tacet && rival->shares_our_key && !rival->is_held &&
           rival->state != SM_SILENT && rival->state != SM_NOT_ACTIVE;
}

/* Returns whether it has begun to. */
static bool bring_up_to_date(Mirror *mirror, const Rival *rival)
{
    if (!follows(rival) || mirror_is_in_step(mirror, rival))
        return false;
    refresh(mirror);
    send_parcel(mirror, rival);
    return true;
}

static void tell_waiters(Mirror *mirror, bool all)
{
    for (guint i = mirror->waiters->len; i-- > 0;) {
        Waiter *waiter = &g_array_index(mirror->waiters, Waiter, i);
        if (!all && waiter->turns_left--)
            continue;
        waiter->shared(waiter->data);
        g_array_remove_index(mirror->waiters, i);
    }
}

static void serve_heir(Mirror *mirror)
{
    if (!mirror->has_tried_heir) {
        mirror->has_tried_heir = true;
        if (bring_up_to_date(mirror, election_find_rival(mirror->election, mirror->heir)))
            return;
    }
    Callback *flushed = g_steal_pointer(&mirror->flushed);
    tell_waiters(mirror, true);
    flushed(mirror->flushed_data);
}

/* One standby at a time, in turn, so that none waits behind another for ever. */
static void start(void *data)
{
    Mirror *mirror = data;
    const Election *election = mirror->election;
    if (mirror->pieces.n_pending)
        return;
    if (mirror->flushed) {
        serve_heir(mirror);
        return;
    }
    const Rival *first = (const Rival *)election->rivals->data;
    const Rival *last_served = election_find_rival(election, mirror->addressee);
    size_t count = election->rivals->len,
           next = last_served ? (size_t)(last_served - first) + 1 : 0;
    Micros began = clock_now(mirror->starter.clock);
    for (size_t i = 0; i < count && election->fence.gate == FENCE_OPEN; i++) {
        const Rival *rival = &first[(next + i) % count];
        if (rival->state == SM_STANDBY && bring_up_to_date(mirror, rival)) {
            Micros rest = (clock_now(mirror->starter.clock) - began) * REST_FOR_EACH_MOMENT_OF_WORK;
            throttle_count(&mirror->pace, began, MAX(UPDATE_PERIOD, rest));
            return;
        }
    }
    tell_waiters(mirror, true);
}

static void end_parcel(void *data)
{
    Mirror *mirror = data;
    parcel_clear(&mirror->outgoing);
    tell_waiters(mirror, false);
    mirror_update(mirror, mirror->flushed || mirror->waiters->len);
}

void mirror_update(Mirror *mirror, bool is_urgent)
{
    Micros now = clock_now(mirror->starter.clock);
    if (is_urgent)
        mirror->pace = (Throttle){0};
    const Election *election = mirror->election;
    if ((election->state == SM_MASTER && election->rivals->len) || is_urgent)
        timer_start_within(&mirror->starter,
                           throttle_wait(&mirror->pace, now, BURST_OF_UPDATES, UPDATE_PERIOD));
}

void mirror_await(Mirror *mirror, Callback *shared, void *data)
{
    Waiter waiter = {shared, data, mirror->election->rivals->len};
    g_array_append_val(mirror->waiters, waiter);
    mirror_update(mirror, true);
}

void mirror_flush(Mirror *mirror, Guid heir, Callback *flushed, void *data)
{
    mirror->heir = heir;
    mirror->has_tried_heir = false;
    mirror->flushed = flushed;
    mirror->flushed_data = data;
    mirror->pieces.cancelled |= mirror->addressee != heir;
    mirror_update(mirror, true);
}

bool mirror_is_piece(uint32_t modifier)
{
    return (modifier & ~(uint32_t)PIECE_PLACE) == PIECE_MODIFIER;
}

static void forget_incoming(Mirror *mirror)
{
    parcel_clear(&mirror->incoming);
    g_clear_pointer(&mirror->has_piece, g_free);
}

/* Claiming no edition makes the master send the next one whole. */
static void open_parcel(Mirror *mirror)
{
    GBytes *text = expand(mirror->incoming.bytes, mirror->editions[0].text);
    add_edition(mirror, (Edition){text ? mirror->incoming.edition : 0, text, 0});
    forget_incoming(mirror);
    if (text)
        mirror->unpack(mirror->data, text);
}

bool mirror_take_piece(Mirror *mirror, uint32_t modifier, const uint8_t *data)
{
    Parcel *parcel = &mirror->incoming;
    uint32_t edition = get32(data, PIECE_EDITION), size = get32(data, PIECE_PARCEL_SIZE);
    size_t place = modifier & PIECE_PLACE;
    if (!edition || size > MIRROR_MOST_BYTES || place >= count_pieces(size))
        return false;
    if (edition == mirror_edition(mirror))
        return true;
    if (edition != parcel->edition || size != parcel->bytes->len) {
        forget_incoming(mirror);
        *parcel = (Parcel){edition, g_byte_array_new_take(g_malloc(size), size), 0};
        mirror->has_piece = g_new0(bool, count_pieces(size));
    }
    memcpy(parcel->bytes->data + place * PIECE_SIZE, data + PIECE_DATA_AT,
           piece_size(parcel, place));
    parcel->n_done += !mirror->has_piece[place];
    mirror->has_piece[place] = true;
    if (parcel->n_done == count_pieces(size))
        open_parcel(mirror);
    return true;
}

void mirror_init(Mirror *mirror, Election *election)
{
    *mirror = (Mirror){election, .pieces = {.done = end_parcel, .done_data = mirror},
                       .waiters = g_array_new(FALSE, FALSE, sizeof(Waiter))};
    timer_init(&mirror->starter, election->subnet->clock, start, mirror);
}

void mirror_clear(Mirror *mirror)
{
    timer_stop(&mirror->starter);
    tell_waiters(mirror, true);
    g_array_unref(mirror->waiters);
    parcel_clear(&mirror->outgoing);
    forget_incoming(mirror);
    for (size_t i = 0; i < G_N_ELEMENTS(mirror->editions); i++)
        g_clear_pointer(&mirror->editions[i].text, g_bytes_unref);
}
