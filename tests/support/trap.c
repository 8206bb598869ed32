/* Preloaded into ranks. Acts once in the rank TRAP_RANK, when TRAP_WORD passes its control socket:
 * just after the word is received, or just before it is sent. See trap.rs. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int is(const char *name, const char *value) {
    const char *set = getenv(name);
    return set && value && strcmp(set, value) == 0;
}

static void watch(const void *data, ssize_t length) {
    const char *word = getenv("TRAP_WORD"), *file = getenv("TRAP_FILE");
    if (length <= 0 || *(const char *)data != '\036' || !is("TRAP_RANK", getenv("RANK")) ||
        !memmem(data, length, word, strlen(word)))
        return;
    int sprung = open(file, O_CREAT | O_EXCL | O_WRONLY, 0644);
    if (sprung < 0)
        return;
    close(sprung);

    if (is("TRAP_ACTION", "Hold")) {
        while (access(file, F_OK) == 0)
            usleep(5000);
        unsetenv("TRAP_RANK");
        return;
    }
    /* Lets the agent pass on what the rank has said so far, and the other ranks catch up. */
    usleep(200000);
    if (is("TRAP_ACTION", "KillRank")) kill(getpid(), SIGKILL);
    if (is("TRAP_ACTION", "FreezeRank")) kill(getpid(), SIGSTOP);
    if (is("TRAP_ACTION", "KillAgent")) kill(getppid(), SIGKILL);
    if (is("TRAP_ACTION", "FreezeAgent")) kill(getppid(), SIGSTOP);
    for (;;)
        pause();
}

ssize_t recv(int socket, void *data, size_t size, int flags) {
    ssize_t length = recvfrom(socket, data, size, flags, NULL, NULL);
    if (!(flags & MSG_TRUNC))
        watch(data, length);
    return length;
}

ssize_t send(int socket, const void *data, size_t size, int flags) {
    watch(data, size);
    return sendto(socket, data, size, flags, NULL, 0);
}
