/* A running fabric as the stock libraries read it. It shares no code with any subnet manager. */
#pragma once

#include <glib.h>
#include <infiniband/ibnetdisc.h>
#include <stdbool.h>

enum { N_LIDS = 0xC000, N_PORTS = 256 };

typedef struct {
    ibnd_node_t *node;
    int n_hosts, first_link;
    int peer[N_PORTS]; /* a switch's index, or -1 */
    uint8_t *table, *old_table;
} SeenSwitch;

/* A LID, and the switch port by which it is delivered. */
typedef struct {
    int at, port, lid;
} Target;

typedef struct {
    SeenSwitch *switches; /* in GUID order */
    int n_switches, n_links;
    Target *hosts; /* each one's first LID */
    int n_hosts;
    Target *others; /* the switches' LIDs, and the hosts' further ones */
    int n_others;
    int inactive_ports, bad_lids;
    bool lid_is_taken[N_LIDS];
    ibnd_fabric_t *discovered;
} Seen;

/* Each of these exits on failure. */
void read_back(Seen *seen);
void save_tables(const Seen *seen, const char *path);
void load_old_tables(Seen *seen, const char *path);
