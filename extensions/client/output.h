/* Reads a turn's two output streams side by side. It keeps their offsets, so that a dropped connection
 * or an interruption neither repeats a byte nor skips one. */
#pragma once

#include "extensions/client/client.h"

enum output_stream { OUTPUT_STDOUT, OUTPUT_STDERR, OUTPUT_STREAM_COUNT };

extern const char *const output_stream_names[];

struct output_reader {
    const char *turn_id;
    bool follow; /* until the turn ends, rather than up to what there is now */
    bool skips[OUTPUT_STREAM_COUNT];
    int64_t offsets[OUTPUT_STREAM_COUNT];

    /* Returns how many bytes it took. Fewer than `length` interrupts the reading. */
    size_t (*on_bytes)(void *arg, enum output_stream stream, const char *bytes, size_t length);
    /* The server did not keep these bytes. */
    void (*on_gap)(void *arg, enum output_stream stream, int64_t length);
    void *arg;
};

/* After a failure, calling it again carries on where it stopped. */
MUST_CHECK bool output_read(struct client *client, struct output_reader *reader, struct error *err);
