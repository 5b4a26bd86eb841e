/* The simulator's preloaded library wraps open but not open64. */
#undef _FILE_OFFSET_BITS
#include "transport/umad_port.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "wire/sa.h"
#include "wire/smp.h"

enum { LONG_BITS = sizeof(long) * CHAR_BIT };

typedef struct {
    Guid wanted;
    UmadPort *best;
    int best_merit;
    GString *others; /* what else there is, for the error */
} Search;

static const char *why_unfit(const umad_port_t *port)
{
    if (strcmp(port->link_layer, "InfiniBand") != 0 && strcmp(port->link_layer, "IB") != 0)
        return port->link_layer;
    return be32toh(port->capmask) & CAN_NEVER_MANAGE_SUBNET ? "subnet managers barred" : NULL;
}

static void consider(Search *search, const umad_port_t *port)
{
    UmadPort candidate = {.number = port->portnum, .guid = be64toh(port->port_guid)};
    g_strlcpy(candidate.device, port->ca_name, sizeof candidate.device);
    g_snprintf(candidate.name, sizeof candidate.name, "%s port %d", port->ca_name, port->portnum);
    const char *unfit = why_unfit(port);
    g_string_append_printf(search->others, "%s%s (" GUID_FMT ", %s)",
                           search->others->len ? ", " : "", candidate.name, candidate.guid,
                           unfit ? unfit : "InfiniBand");

    int merit = port->state == PORT_ACTIVE ? 3 : port->state >= PORT_INIT ? 2 : 1;
    bool matches = search->wanted == GUID_NONE || search->wanted == candidate.guid;
    if (!unfit && matches && merit > search->best_merit) {
        search->best_merit = merit;
        *search->best = candidate;
    }
}

bool umad_port_choose(UmadPort *port, Guid guid, GError **error)
{
    /* Each virtual function is a device, so a host can have many more than UMAD_MAX_DEVICES. */
    enum { MOST_DEVICES = 1024 };
    char devices[MOST_DEVICES][UMAD_CA_NAME_LEN];
    g_autoptr(GString) others = g_string_new(NULL);
    Search search = {guid, port, 0, others};
    int n_devices = umad_init() < 0 ? 0 : umad_get_cas_names(devices, MOST_DEVICES);
    for (int i = 0; i < n_devices; i++) {
        umad_ca_t device = {0};
        if (umad_get_ca(devices[i], &device) < 0)
            continue;
        for (int number = 0; number < UMAD_CA_MAX_PORTS; number++)
            if (device.ports[number])
                consider(&search, device.ports[number]);
        umad_release_ca(&device);
    }
    if (search.best_merit)
        return true;
    if (!others->len)
        return error_set(error, ERR_NOT_FOUND,
                         "no InfiniBand device is under /sys/class/infiniband; "
                         "are the adapter's driver and the ib_umad module loaded?");
    g_autofree char *which = g_strdup_printf(" with the GUID " GUID_FMT, guid);
    return error_set(error, ERR_NOT_FOUND, "no port%s can run a subnet manager; this host has %s",
                     guid == GUID_NONE ? "" : which, others->str);
}

/* libibumad folds most failures into one code, but leaves errno as the system set it. */
static int cause(int result)
{
    return errno ? errno : -result;
}

static bool add_agent(UmadPort *port, int *agent, int class, GError **error)
{
    static const unsigned smp_methods[] = {METHOD_GET, METHOD_SET, METHOD_TRAP, 0};
    static const unsigned sa_methods[] = {
        METHOD_GET,    METHOD_SET, METHOD_GET_TABLE, METHOD_GET_TRACE_TABLE, METHOD_GET_MULTI,
        METHOD_DELETE, 0};
    bool is_sa = class == CLASS_SA;
    long mask[16 / sizeof(long)] = {0};
    for (const unsigned *method = is_sa ? sa_methods : smp_methods; *method; method++)
        mask[*method / LONG_BITS] |= 1L << *method % LONG_BITS;

    errno = 0;
    *agent = umad_register(port->handle, class, is_sa ? SA_CLASS_VERSION : 1, is_sa,
                           class == CLASS_PERFORMANCE || port->is_passive ? NULL : mask);
    return *agent >= 0 ||
           error_set_errno(error, cause(*agent),
                           "cannot take class 0x%02x on %s, where another subnet manager may run",
                           class, port->name);
}

static bool announce(UmadPort *port, GError **error)
{
    char path[PATH_MAX];
    errno = 0;
    int result = umad_get_issm_path(port->device, port->number, path, sizeof path);
    if (result < 0)
        return error_set_errno(error, cause(result), "cannot find the issm device of %s",
                               port->name);
    port->issm_fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    return port->issm_fd >= 0 ||
           error_set_errno(error, errno, "cannot open %s for %s", path, port->name);
}

bool umad_port_open(UmadPort *port, GError **error)
{
    errno = 0;
    port->issm_fd = -1;
    port->handle = umad_open_port(port->device, port->number);
    if (port->handle < 0)
        return error_set_errno(error, cause(port->handle), "cannot open the umad device of %s",
                               port->name);
    fcntl(umad_get_fd(port->handle), F_SETFD, FD_CLOEXEC);

    /* The agents come first, because announcing can draw a request at once. */
    if (add_agent(port, &port->directed_agent, CLASS_DIRECTED_SMP, error) &&
        add_agent(port, &port->smp_agent, CLASS_SMP, error) &&
        add_agent(port, &port->performance_agent, CLASS_PERFORMANCE, error) &&
        add_agent(port, &port->sa_agent, CLASS_SA, error) &&
        (port->is_passive || announce(port, error)))
        return true;
    umad_port_close(port);
    return false;
}

void umad_port_close(UmadPort *port)
{
    if (port->issm_fd >= 0)
        close(port->issm_fd);
    umad_close_port(port->handle);
    port->handle = port->issm_fd = -1;
}
