#include "control/client.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "control/session.h"

struct Client {
    FILE *stream;
    size_t longest_command;
};

bool unix_address(const char *path, struct sockaddr_un *address, GError **error)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    return g_strlcpy(address->sun_path, path, sizeof address->sun_path) <
               sizeof address->sun_path ||
           error_set(error, ERR_LIMIT, "%s is too long for a socket; set a shorter TACET_RUN_DIR",
                     path);
}

Client *client_connect(const char *path, GError **error)
{
    struct sockaddr_un address;
    if (!unix_address(path, &address, error))
        return NULL;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof address) < 0) {
        error_set_errno(error, errno, "%s", path);
        if (fd >= 0)
            close(fd);
        return NULL;
    }
    Client *client = g_new(Client, 1);
    *client = (Client){fdopen(fd, "r"), LONGEST_COMMAND};
    return client;
}

void client_free(Client *client)
{
    fclose(client->stream);
    g_free(client);
}

void client_set_longest_command(Client *client, size_t bytes)
{
    client->longest_command = bytes;
}

static char *encode(char **words)
{
    json_auto_t *array = json_array();
    for (char **word = words; *word; word++) {
        g_autofree char *valid = g_utf8_make_valid(*word, -1);
        json_array_append_new(array, json_string(valid));
    }
    g_autofree char *text = json_dumps(array, JSON_COMPACT);
    return g_strconcat(text, "\n", NULL);
}

json_t *client_call(Client *client, char **words, GError **error)
{
    g_autofree char *request = encode(words);
    if (strlen(request) > client->longest_command) {
        error_set(error, ERR_LIMIT, "the command is longer than the limit of %zu bytes",
                  client->longest_command);
        return NULL;
    }
    g_autofree char *line = NULL;
    size_t room = 0;
    json_t *reply = NULL;
    if (send(fileno(client->stream), request, strlen(request), MSG_NOSIGNAL) >= 0 &&
        getline(&line, &room, client->stream) > 0)
        reply = json_loads(line, 0, NULL);
    if (!reply)
        error_set(error, ERR_SYSTEM, "the daemon went away before it answered");
    return reply;
}
