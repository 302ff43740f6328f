/* Preloaded, it refuses every attempt to reach beyond loopback, and notes it in the file named by ATTEMPTS_LOG. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static void note(const char *call, const char *target) {
    int file = open(getenv("ATTEMPTS_LOG"), O_WRONLY | O_APPEND | O_CREAT, 0600);
    dprintf(file, "%s %s\n", call, target);
    close(file);
}

static int is_local(const char *host) {
    static const char *const starts[] = {"127.", "::ffff:127.", "0.0.0.0", "localhost"};
    for (int i = 0; i < 4; i++)
        if (!strncmp(host, starts[i], strlen(starts[i]))) return 1;
    return !strcmp(host, "::1") || !strcmp(host, "::");
}

static int refuses(const char *call, const struct sockaddr *to) {
    char host[INET6_ADDRSTRLEN];
    if (to && to->sa_family == AF_INET)
        inet_ntop(AF_INET, &((struct sockaddr_in *)to)->sin_addr, host, sizeof host);
    else if (to && to->sa_family == AF_INET6)
        inet_ntop(AF_INET6, &((struct sockaddr_in6 *)to)->sin6_addr, host, sizeof host);
    else
        return 0;
    if (is_local(host)) return 0;
    note(call, host);
    errno = ENETUNREACH;
    return 1;
}

int connect(int socket, __CONST_SOCKADDR_ARG to, socklen_t size) {
    return refuses("connect", to.__sockaddr__) ? -1 : REAL(connect)(socket, to, size);
}

ssize_t sendto(int socket, const void *data, size_t length, int flags, __CONST_SOCKADDR_ARG to, socklen_t size) {
    return refuses("send", to.__sockaddr__) ? -1 : REAL(sendto)(socket, data, length, flags, to, size);
}

ssize_t sendmsg(int socket, const struct msghdr *message, int flags) {
    return refuses("send", message->msg_name) ? -1 : REAL(sendmsg)(socket, message, flags);
}

/* libc's resolver does not go through the calls above. */
int getaddrinfo(const char *host, const char *port, const struct addrinfo *hints, struct addrinfo **found) {
    char own[256];
    gethostname(own, sizeof own);
    if (host && !strcmp(host, own)) host = "127.0.0.1";
    if (!host || is_local(host)) return REAL(getaddrinfo)(host, port, hints, found);
    note("lookup", host);
    return EAI_NONAME;
}
