#include "sa/services.h"

#include <string.h>

#include "sa/tally.h"

struct Services {
    Registry *registry;
    GTree *by_identity;
    Tally *sponsored;
};

static void advert_free(void *data)
{
    Advert *advert = data;
    timer_stop(&advert->lease);
    tally_remove(advert->services->sponsored, advert->sponsor);
    g_free(advert);
}

Services *services_new(Registry *registry)
{
    Services *services = g_new(Services, 1);
    *services =
        (Services){registry,
                   g_tree_new_full(registry_compare_bytes, GSIZE_TO_POINTER(SERVICE_IDENTITY_SIZE),
                                   NULL, advert_free),
                   tally_new()};
    return services;
}

void services_free(Services *services)
{
    g_tree_unref(services->by_identity);
    g_hash_table_unref(services->sponsored);
    g_free(services);
}

Advert *services_find(const Services *services, const uint8_t *record)
{
    return g_tree_lookup(services->by_identity, record);
}

GTree *services_all(const Services *services)
{
    return services->by_identity;
}

void services_remove(Services *services, Advert *advert)
{
    g_tree_remove(services->by_identity, advert->record);
    registry_note_change(services->registry);
}

static void expire(void *data)
{
    Advert *advert = data;
    services_remove(advert->services, advert);
}

const Advert *services_put(Services *services, const uint8_t *record, Guid sponsor)
{
    if (!services_find(services, record) &&
        (g_tree_nnodes(services->by_identity) >= MOST_SERVICES ||
         tally_of(services->sponsored, sponsor) >= MOST_SERVICES_A_PORT))
        return NULL;
    Advert *advert = g_new(Advert, 1);
    *advert = (Advert){.sponsor = sponsor, .services = services};
    memcpy(advert->record, record, sizeof advert->record);
    timer_init(&advert->lease, services->registry->clock, expire, advert);
    if (get32(record, SERVICE_LEASE) != LEASE_FOR_EVER)
        timer_start(&advert->lease, SECONDS(get32(record, SERVICE_LEASE)));
    tally_add(services->sponsored, sponsor);
    g_tree_replace(services->by_identity, advert->record, advert);
    registry_note_change(services->registry);
    return advert;
}

void services_drop_absent(Services *services)
{
    g_autoptr(GPtrArray) all = tree_values(services->by_identity);
    for (size_t i = 0; i < all->len; i++) {
        Advert *advert = all->pdata[i];
        const Port *port = registry_find_port(services->registry, advert->sponsor);
        if (!port || port_is_fresh(port))
            services_remove(services, advert);
    }
}

void advert_describe(const Advert *advert, uint8_t *record)
{
    memcpy(record, advert->record, sizeof advert->record);
    Micros left = MAX(advert->lease.due - clock_now(advert->lease.clock), 0);
    if (timer_is_running(&advert->lease))
        put(record, SERVICE_LEASE, (uint64_t)((left + SECONDS(1) - 1) / SECONDS(1)));
}
