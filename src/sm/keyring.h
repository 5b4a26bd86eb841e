/* The M_Keys that ports may be holding. None of them is ever logged. Only the event loop's thread
 * calls it. */
#pragma once

#include "sm/config.h"
#include "sm/inventory.h"

enum { KEY_FILE_MAX_BYTES = 32 << 20 };

typedef struct {
    char *folder;
    Guid own_port;
    /* The one in the settings and those before it, newest first. A port that was out of reach, or a
     * crash, can leave any of them in use. None is 0. */
    uint64_t keys[MOST_SPARE_KEYS];
    size_t n_keys, n_to_try; /* without m_key_lookup, only the first is tried */
    GHashTable *imported;    /* OpenSM's guid2mkey: keys by port GUID */
    GHashTable *neighbours;  /* its neighbors: port GUIDs by the far end's GUID and number */
    bool has_warned;
} Keyring;

void keyring_init(Keyring *keyring, const char *folder, Guid own_port);
void keyring_clear(Keyring *keyring);

typedef enum { KEY_FILE_OWN, KEY_FILE_GUID2MKEY, KEY_FILE_NEIGHBORS } KeyFile;
/* Takes in the good lines, cutting text up. Returns the number of the first bad one, or 0. */
unsigned keyring_parse(Keyring *keyring, KeyFile kind, char *text);
/* Reads our own file, and with m_key_lookup OpenSM's two. A missing file is no fault. */
bool keyring_load(Keyring *keyring, const SmConfig *config, Log *log, GError **error);
/* Takes the settings' key, which may be sent only once this has stored it. */
bool keyring_add(Keyring *keyring, const SmConfig *config, GError **error);

/* Adds a warning if the settings file has keys of the site's own, and every user can read it. */
void keyring_warn_if_exposed(const SmConfig *from_file, const char *path, GPtrArray *warnings);

/* These return 0 where they have none. */
uint64_t keyring_imported(const Keyring *keyring, Guid port);
uint64_t keyring_imported_behind(const Keyring *keyring, const DevicePort *port);

/* The likeliest key of the port with this GUID, and of whatever a port leads to. */
uint64_t keyring_key_for(const Keyring *keyring, const Inventory *inventory, Guid port);
uint64_t keyring_key_behind(const Keyring *keyring, const DevicePort *port);

/* Stores a port's answer. Its key goes to port->m_key alone, so that no copy of port->info leaks
 * it. */
void keyring_take_port_info(DevicePort *port, const uint8_t *info);

/* The adapter leaves it to the manager to check the M_Key of an SMInfo request. */
typedef enum { KEY_ACCEPTED, KEY_HIDES_SECRETS, KEY_REFUSED } KeyVerdict;
KeyVerdict keyring_judge(const Keyring *keyring, const SmConfig *config, const Inventory *inventory,
                         const uint8_t *mad);
