/* TCP on 127.0.0.1. The caller closes a descriptor, or leaves it to the end of the test. */
#pragma once

/* A port that was free just now, outside the range that the kernel hands out. */
int free_port(void);
/* It can take the port of a server that has just stopped. */
int loopback_listen(int port);
/* A read from it gives up after PATIENCE_MS. */
int loopback_connect(int port);
