/* The services that hosts have advertised, each until its lease ends. */
#pragma once

#include "sa/registry.h"

enum { MOST_SERVICES_A_PORT = 1024, MOST_SERVICES = 1 << 18 };

typedef struct Services Services;

typedef struct {
    uint8_t record[SERVICE_RECORD_SIZE];
    Guid sponsor; /* the port that registered it */
    Timer lease;
    Services *services;
} Advert;

Services *services_new(Registry *registry);
void services_free(Services *services);

/* By the record's ID, GID and P_Key. */
Advert *services_find(const Services *services, const uint8_t *record);
/* Borrowed; of Advert. */
GTree *services_all(const Services *services);

/* Adds or replaces it, and starts its lease. NULL if that would pass a limit. */
const Advert *services_put(Services *services, const uint8_t *record, Guid sponsor);
void services_remove(Services *services, Advert *advert);
void services_drop_absent(Services *services);

/* Fills SERVICE_RECORD_SIZE bytes, with what is left of the lease. */
void advert_describe(const Advert *advert, uint8_t *record);
