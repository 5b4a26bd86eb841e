/* Preloaded, this replaces every function of libibumad that would look at a real device, and talks
 * to the model's server instead. The rest of that library, which only fills in structures, stays.
 */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "model/standin/protocol.h"

#define ISSM_PREFIX "/dev/infiniband/model-issm"

enum { MAX_FD = 4096, OLD_HEADER_SIZE = 56, SWITCH_TYPE = 2 };

static int files[MAX_FD]; /* the server's number for each open port */
static size_t header_size = OLD_HEADER_SIZE;
static pthread_mutex_t send_lock = PTHREAD_MUTEX_INITIALIZER;

static int fail(int number)
{
    errno = number;
    return -number;
}

static bool send_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t sent = send(fd, (const char *)bytes + done, length - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        done += sent < 0 ? 0 : (size_t)sent;
    }
    return true;
}

static bool receive_all(int fd, void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t got = recv(fd, (char *)bytes + done, length - done, 0);
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        done += got < 0 ? 0 : (size_t)got;
    }
    return true;
}

/* Returns the connection, or a negative errno value. */
static int call_and_stay(const char *device, Call call, Answer *answer)
{
    const char *path = getenv(SOCKET_VARIABLE), *node = getenv(NODE_VARIABLE);
    if (!path || (device && *device && strcmp(device, DEVICE_NAME) != 0))
        return fail(ENODEV);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    snprintf(call.node, sizeof call.node, "%s", node ? node : "");

    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        !send_all(fd, &call, sizeof call) || !receive_all(fd, answer, sizeof *answer))
        answer->result = -ENODEV;
    if (answer->result >= 0)
        return fd;
    close(fd);
    return fail(-answer->result);
}

static int call_once(const char *device, Call call, Answer *answer)
{
    int fd = call_and_stay(device, call, answer);
    if (fd < 0)
        return fd;
    close(fd);
    return answer->result;
}

int umad_init(void)
{
    return 0;
}

/* With MODEL_VIRTUAL_FUNCTIONS set, 64 devices that are of no use come first. */
int umad_get_cas_names(char cas[][UMAD_CA_NAME_LEN], int max)
{
    int n_useless = getenv("MODEL_VIRTUAL_FUNCTIONS") ? 64 : 0, n = 0;
    for (; n < max && n <= n_useless; n++)
        snprintf(cas[n], UMAD_CA_NAME_LEN, "%s", n < n_useless ? "function" : DEVICE_NAME);
    return n;
}

struct umad_device_node *umad_get_ca_device_list(void)
{
    struct umad_device_node *list = calloc(1, sizeof *list);
    list->ca_name = DEVICE_NAME;
    return list;
}

int umad_get_port(const char *ca_name, int portnum, umad_port_t *port)
{
    Answer answer;
    int result = call_once(ca_name, (Call){.kind = CALL_DESCRIBE, .port = portnum}, &answer);
    if (result < 0)
        return result;
    *port = answer.port;
    port->pkeys = memcpy(malloc(sizeof answer.pkeys), answer.pkeys, sizeof answer.pkeys);
    return 0;
}

int umad_get_ca(const char *ca_name, umad_ca_t *ca)
{
    Answer answer;
    int result = call_once(ca_name, (Call){.kind = CALL_DESCRIBE}, &answer);
    if (result < 0)
        return result;
    *ca = answer.node;
    for (int number = ca->node_type != SWITCH_TYPE; number <= ca->numports; number++) {
        ca->ports[number] = calloc(1, sizeof(umad_port_t));
        umad_get_port(ca_name, number, ca->ports[number]);
    }
    return 0;
}

int umad_get_ca_portguids(const char *ca_name, __be64 *portguids, int max)
{
    umad_ca_t ca;
    if (umad_get_ca(ca_name, &ca) < 0)
        return fail(ENODEV);
    int count = ca.numports + 1;
    for (int number = 0; portguids && number < count && count <= max; number++)
        portguids[number] = ca.ports[number] ? ca.ports[number]->port_guid : 0;
    umad_release_ca(&ca);
    return portguids && count > max ? fail(ENOMEM) : count;
}

int umad_get_issm_path(const char *ca_name __attribute__((unused)), int portnum, char path[],
                       int max)
{
    snprintf(path, (size_t)max, ISSM_PREFIX "%d", portnum);
    return 0;
}

int umad_open_port(const char *ca_name, int portnum)
{
    Answer answer;
    int fd = call_and_stay(ca_name, (Call){.kind = CALL_OPEN, .port = portnum}, &answer);
    if (fd >= MAX_FD) {
        close(fd);
        return fail(EMFILE);
    }
    if (fd >= 0) {
        files[fd] = answer.result;
        header_size = sizeof(ib_user_mad_t);
    }
    return fd;
}

size_t umad_size(void)
{
    return header_size;
}

void *umad_get_mad(void *umad)
{
    return (char *)umad + header_size;
}

int umad_set_pkey(void *umad, int pkey_index)
{
    if (header_size != OLD_HEADER_SIZE)
        ((ib_user_mad_t *)umad)->addr.pkey_index = (uint16_t)pkey_index;
    return 0;
}

int umad_get_pkey(void *umad)
{
    return header_size == OLD_HEADER_SIZE ? 0 : ((ib_user_mad_t *)umad)->addr.pkey_index;
}

static int call_about_port(int portid, Call call)
{
    if (portid < 0 || portid >= MAX_FD)
        return fail(EBADF);
    call.file = files[portid];
    return call_once(NULL, call, &(Answer){0});
}

int umad_register(int portid, int mgmt_class, int mgmt_version, uint8_t rmpp_version,
                  long method_mask[16 / sizeof(long)])
{
    Call call = {.kind = CALL_REGISTER,
                 .class = (unsigned)mgmt_class,
                 .version = (unsigned)mgmt_version,
                 .rmpp_version = rmpp_version};
    if (method_mask)
        memcpy(call.methods, method_mask, sizeof call.methods);
    int agent = call_about_port(portid, call);
    return agent < 0 ? -EPERM : agent;
}

int umad_register_oui(int portid, int mgmt_class, uint8_t rmpp_version,
                      uint8_t oui[3] __attribute__((unused)), long method_mask[16 / sizeof(long)])
{
    return umad_register(portid, mgmt_class, 1, rmpp_version, method_mask);
}

int umad_register2(int port_fd, struct umad_reg_attr *attr, uint32_t *agent_id)
{
    int agent = umad_register(port_fd, attr->mgmt_class, attr->mgmt_class_version,
                              attr->rmpp_version, (long *)attr->method_mask);
    *agent_id = (uint32_t)agent;
    return agent < 0 ? errno : 0;
}

int umad_unregister(int portid, int agentid)
{
    Call call = {.kind = CALL_UNREGISTER, .agent = (unsigned)agentid};
    return call_about_port(portid, call) < 0 ? -1 : 0;
}

/* A write that the kernel would refuse is a breach at the server, and succeeds here. */
int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
    ib_user_mad_t *header = umad;
    header->agent_id = (uint32_t)agentid;
    header->timeout_ms = (uint32_t)timeout_ms;
    header->retries = (uint32_t)retries;
    header->length = (uint32_t)(sizeof *header + (size_t)length);
    pthread_mutex_lock(&send_lock);
    bool sent = send_all(portid, umad, header->length);
    pthread_mutex_unlock(&send_lock);
    return sent ? 0 : -EIO;
}

int umad_poll(int portid, int timeout_ms)
{
    int n_ready = poll(&(struct pollfd){.fd = portid, .events = POLLIN}, 1, timeout_ms);
    return n_ready > 0 ? 0 : n_ready == 0 ? fail(ETIMEDOUT) : -EIO;
}

int umad_recv(int portid, void *umad, int *length, int timeout_ms)
{
    ib_user_mad_t *header = umad;
    ssize_t got = recv(portid, header, sizeof *header, MSG_PEEK | MSG_DONTWAIT);
    while (got != sizeof *header) {
        if (got == 0)
            return fail(EIO);
        if (got < 0 && (errno != EAGAIN || timeout_ms == 0))
            return -errno;
        int result = umad_poll(portid, timeout_ms);
        if (result < 0)
            return result;
        got = recv(portid, header, sizeof *header, MSG_PEEK | MSG_DONTWAIT);
    }

    int room = *length;
    *length = (int)(header->length - sizeof *header);
    if (*length > room)
        return fail(ENOSPC);
    return receive_all(portid, umad, header->length) ? (int)header->agent_id : fail(EIO);
}

static int open_issm(const char *path, int flags)
{
    Call call = {.kind = CALL_CLAIM, .port = (int)strtol(path + strlen(ISSM_PREFIX), NULL, 10)};
    int fd;
    while ((fd = call_and_stay(NULL, call, &(Answer){0})) == -EAGAIN && !(flags & O_NONBLOCK))
        usleep(100000);
    if (fd >= 0 && flags & O_CLOEXEC)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd < 0 ? -1 : fd;
}

static int open_any(const char *path, int flags, ...)
{
    if (strncmp(path, ISSM_PREFIX, strlen(ISSM_PREFIX)) == 0)
        return open_issm(path, flags);
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode =
        flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    int (*next)(const char *, int, ...) = dlsym(RTLD_NEXT, "open64");
    return next(path, flags, mode);
}

#define OPEN_BY_NAME(name)                                                                         \
    int open_as_##name(const char *, int, ...) __asm__(#name) __attribute__((alias("open_any")))
OPEN_BY_NAME(open);
OPEN_BY_NAME(open64);
OPEN_BY_NAME(__open_2);
OPEN_BY_NAME(__open64_2);
