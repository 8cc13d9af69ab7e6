/* Tells systemd how the server is doing, so that `systemctl start` returns once it is ready. */
#pragma once

/* Takes NOTIFY_SOCKET out of the environment, where helper programs would inherit it. Gives a
 * descriptor for notify_send, or -1 when there is no service manager. */
int notify_open(void);
void notify_send(int fd, const char *state);
