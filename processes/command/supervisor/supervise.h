#pragma once

/* The life of one supervisor: it gets ready, waits for an order, and carries it out. It closes
 * `spare_fd` once it has taken one. Returns its exit status. */
int supervise_next_order(int spare_fd);
