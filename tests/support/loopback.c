#include "tests/support/loopback.h"

#include "tests/support/suite.h"

#include <arpa/inet.h>
#include <sodium.h>

static struct sockaddr_in address_of(int port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static int new_socket(void)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    ck_assert_int_ge(fd, 0);
    return fd;
}

static bool bind_to(int fd, int port)
{
    struct sockaddr_in address = address_of(port);

    return bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0;
}

int free_port(void)
{
    for (;;) {
        int port = 10000 + (int)randombytes_uniform(22000);
        AUTO_CLOSE int fd = new_socket();

        if (bind_to(fd, port))
            return port;
    }
}

int loopback_listen(int port)
{
    int fd = new_socket();

    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    ck_assert(bind_to(fd, port) && listen(fd, 8) == 0);
    return fd;
}

int loopback_connect(int port)
{
    struct sockaddr_in address = address_of(port);
    struct timeval patience = clock_timeval(PATIENCE_MS);
    int fd = new_socket();

    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    ck_assert_int_eq(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
    return fd;
}
