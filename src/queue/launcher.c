#include "queue/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "proc/grant.h"

#define LAUNCHER_PROGRAM "tacet-shepherd"

typedef struct {
    Assignment assignment;
    size_t request_length;
} Header;

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(BerthEnds))];
} Rights;

bool launcher_open(Launcher *launcher, const ShepherdSettings *settings, GError **error)
{
    g_autofree char *path = file_beside_program(LAUNCHER_PROGRAM);
    *launcher = (Launcher){settings, open(path, O_PATH | O_CLOEXEC), -1};
    return launcher->program >= 0 || error_set_errno(error, errno, "%s", path);
}

void launcher_close(Launcher *launcher)
{
    if (launcher->program >= 0)
        close(launcher->program);
    if (launcher->socket >= 0)
        close(launcher->socket);
}

static void spawn_launcher(Launcher *launcher)
{
    const ShepherdSettings *settings = launcher->settings;
    g_autofree char *program = g_strdup_printf("/proc/%d/fd/%d", getpid(), launcher->program);
    g_autofree char *open_files = g_strdup_printf("%ju", (uintmax_t)settings->open_files);
    const char *argv[] = {program,    LAUNCHER_PROGRAM, settings->state,
                          open_files, settings->cgroup, NULL};
    int ends[2];
    if (launcher->socket >= 0)
        close(launcher->socket);
    launcher->socket = -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    g_spawn_async_with_fds(NULL, (char **)argv, NULL,
                           G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_DO_NOT_REAP_CHILD |
                               G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL,
                           NULL, NULL, NULL, ends[1], -1, -1, NULL);
    close(ends[1]);
    launcher->socket = ends[0];
}

static bool send_task(int socket, Header *header, const BerthEnds *ends, const char *request)
{
    Rights rights = {.header = {.cmsg_len = CMSG_LEN(sizeof *ends),
                                .cmsg_level = SOL_SOCKET,
                                .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&rights.header), ends, sizeof *ends);
    struct iovec parts[] = {{header, sizeof *header}, {(char *)request, header->request_length}};
    struct msghdr message = {
        .msg_iov = parts, .msg_iovlen = 2, .msg_control = &rights, .msg_controllen = sizeof rights};
    return sendmsg(socket, &message, MSG_NOSIGNAL) ==
           (ssize_t)(sizeof *header + header->request_length);
}

/* A launcher never acts on half a message, so sending it again starts nothing twice. */
void launcher_start(Launcher *launcher, const Assignment *assignment, const BerthEnds *ends,
                    const char *request)
{
    Header header = {*assignment, strlen(request)};
    if (send_task(launcher->socket, &header, ends, request))
        return;
    spawn_launcher(launcher);
    send_task(launcher->socket, &header, ends, request);
}

static char *receive_task(Header *header, BerthEnds *ends)
{
    Rights rights;
    struct iovec part = {header, sizeof *header};
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
    if (recvmsg(STDIN_FILENO, &message, MSG_WAITALL | MSG_CMSG_CLOEXEC) != sizeof *header ||
        message.msg_controllen < CMSG_LEN(sizeof *ends))
        return NULL;
    memcpy(ends, CMSG_DATA(&rights.header), sizeof *ends);
    g_autofree char *request = g_malloc0(header->request_length + 1);
    ssize_t count = recv(STDIN_FILENO, request, header->request_length, MSG_WAITALL);
    return count == (ssize_t)header->request_length ? g_steal_pointer(&request) : NULL;
}

int launcher_main(char **words)
{
    ShepherdSettings settings = {words[0], words[2], strtoull(words[1], NULL, 10)};
    prctl(PR_SET_NAME, "tacet-launcher");
    setsid();
    signal(SIGCHLD, SIG_IGN);
    grant_keep_topology();
    /* The libraries look these up once, so no shepherd will have to. */
    json_object_seed(0);
    g_get_host_name();
    g_random_int();
    for (;;) {
        Header header;
        BerthEnds ends;
        g_autofree char *request = receive_task(&header, &ends);
        if (!request)
            return EXIT_SUCCESS;
        if (fork() == 0) {
            dup2(STDOUT_FILENO, STDIN_FILENO);
            prctl(PR_SET_NAME, "tacet-shepherd");
            g_random_set_seed((guint32)header.assignment.serial);
            shepherd_run(&settings, &header.assignment, &ends, request);
            _exit(EXIT_SUCCESS);
        }
        berth_close_ends(&ends);
    }
}
