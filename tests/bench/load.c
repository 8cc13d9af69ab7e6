/* Usage: load CLIENTS COUNT floor|http ARGUMENT…
 * Does the work COUNT times in all, and prints {perSecond, medianMs, p99Ms}. */
#include "tests/bench/load.h"

#include "engine/base/clock.h"
#include "engine/base/text.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Shared by the clients. */
struct board {
    atomic_llong next;
    atomic_int ready;
    atomic_llong started_us;
    atomic_llong ended_us;
    int64_t took_us[];
};

void load_fail(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    fprintf(stderr, "load: %s\n", message);
    exit(EXIT_FAILURE);
}

static void run_client(const struct workload *workload, struct board *board, int64_t clients, int64_t count)
{
    int64_t opened_ms = clock_elapsed_ms();

    if (atomic_fetch_add(&board->ready, 1) + 1 == clients)
        board->started_us = clock_elapsed_us();
    while (board->started_us == 0)
        if (usleep(100) != 0 || clock_elapsed_ms() - opened_ms > MINUTE_MS)
            load_fail("another client did not start");

    for (int64_t index = 0; (index = atomic_fetch_add(&board->next, 1)) < count;) {
        char key[64];
        int64_t began_us = clock_elapsed_us();

        snprintf(key, sizeof(key), "%lld-%" PRId64, (long long)board->started_us, index);
        workload->once(key);
        board->ended_us = clock_elapsed_us();
        board->took_us[index] = clock_elapsed_us() - began_us;
    }
}

static int compare(const void *left, const void *right)
{
    return (*(const int64_t *)left > *(const int64_t *)right) - (*(const int64_t *)left < *(const int64_t *)right);
}

int main(int argc, char **argv)
{
    int64_t clients = 0;
    int64_t count = 0;
    int status = 0;

    if (argc < 5 || !text_to_integer(argv[1], &clients) || !text_to_integer(argv[2], &count) || count < 1)
        load_fail("usage: load CLIENTS COUNT floor|http ARGUMENT...");
    const struct workload *workload = text_equal(argv[3], "floor") ? &floor_workload : &http_workload;
    struct board *board = mmap(NULL, sizeof(*board) + (size_t)count * sizeof(int64_t), PROT_READ | PROT_WRITE,
                               MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED)
        load_fail("out of memory");

    for (int client = 0; client < clients; client++) {
        if (fork() == 0) {
            workload->open((const char *const *)argv + 4, client);
            run_client(workload, board, clients, count);
            _exit(EXIT_SUCCESS);
        }
    }
    while (wait(&status) > 0)
        if (status != 0)
            load_fail("a client failed");

    int64_t median = count / 2;
    int64_t p99 = count * 99 / 100;
    qsort(board->took_us, (size_t)count, sizeof(int64_t), compare);
    printf("{\"perSecond\": %.1f, \"medianMs\": %.3f, \"p99Ms\": %.3f}\n",
           (double)count * 1e6 / (double)(board->ended_us - board->started_us), (double)board->took_us[median] / 1000,
           (double)board->took_us[p99] / 1000);
    return EXIT_SUCCESS;
}
