/* One Knuth-Morris-Pratt matcher for each secret marks the bytes that it covers. */
#include "processes/command/format/mask.h"

#include "engine/base/buffer.h"

#define SLICE_BYTES (8 * KIB)

struct matcher {
    const char *secret;
    size_t length;
    uint32_t *borders; /* for each prefix, the longest shorter one that also ends it */
    size_t matched;
    size_t since_match; /* bytes since its last occurrence ended; at most `length` */
};

struct mask {
    struct matcher *matchers;
    size_t count;
    struct buffer held;
    struct buffer covered; /* a flag for each held byte */
    struct buffer masked;
    bool in_run;
    mask_sink *sink;
    void *arg;
};

static size_t advance(const struct matcher *matcher, size_t matched, char byte)
{
    while (matched > 0 && matcher->secret[matched] != byte)
        matched = matcher->borders[matched];
    return matched + (matcher->secret[matched] == byte);
}

static struct matcher matcher_of(const char *secret)
{
    size_t length = strlen(secret);
    struct matcher matcher = {secret, length, xcalloc(length + 1, sizeof(uint32_t)), 0, length};

    for (size_t i = 1; i < length; i++)
        matcher.borders[i + 1] = (uint32_t)advance(&matcher, matcher.borders[i], secret[i]);
    return matcher;
}

struct mask *mask_new(const char *const *secrets, mask_sink *sink, void *arg)
{
    struct mask *mask = NEW(struct mask);
    size_t count = 0;

    while (secrets[count])
        count++;
    *mask = (struct mask){.matchers = xcalloc(count, sizeof(struct matcher)), .sink = sink, .arg = arg};
    for (size_t i = 0; i < count; i++)
        if (secrets[i][0])
            mask->matchers[mask->count++] = matcher_of(secrets[i]);
    return mask;
}

static void mark_matches(struct mask *mask, struct matcher *matcher, size_t from)
{
    const char *bytes = mask->held.data;

    for (size_t at = from; at < mask->held.length; at++) {
        if (matcher->matched == 0) {
            const char *first = memchr(bytes + at, matcher->secret[0], mask->held.length - at);

            matcher->since_match = matcher->length;
            if (!first)
                return;
            at = (size_t)(first - bytes);
        }
        matcher->matched = advance(matcher, matcher->matched, bytes[at]);
        matcher->since_match += matcher->since_match < matcher->length;
        if (matcher->matched == matcher->length) {
            memset(mask->covered.data + at + 1 - matcher->since_match, 1, matcher->since_match);
            matcher->since_match = 0;
            matcher->matched = matcher->borders[matcher->length];
        }
    }
}

static void release(struct mask *mask, size_t length)
{
    for (size_t at = 0; at < length;) {
        bool covered = mask->covered.data[at];
        const char *change = memchr(mask->covered.data + at, !covered, length - at);
        size_t end = change ? (size_t)(change - mask->covered.data) : length;

        if (!covered)
            buffer_add(&mask->masked, mask->held.data + at, end - at);
        else if (!mask->in_run)
            buffer_add_text(&mask->masked, MASK_TEXT);
        mask->in_run = covered;
        at = end;
    }
    buffer_drop_front(&mask->held, length);
    buffer_drop_front(&mask->covered, length);
    if (mask->masked.length > 0)
        mask->sink(mask->arg, mask->masked.data, mask->masked.length);
    buffer_set_length(&mask->masked, 0);
}

static void feed_slice(struct mask *mask, const char *bytes, size_t length)
{
    size_t from = mask->held.length;
    size_t undecided = 0;

    buffer_add(&mask->held, bytes, length);
    memset(buffer_reserve(&mask->covered, length), 0, length);
    buffer_set_length(&mask->covered, from + length);
    for (size_t i = 0; i < mask->count; i++) {
        mark_matches(mask, &mask->matchers[i], from);
        if (mask->matchers[i].matched > undecided)
            undecided = mask->matchers[i].matched;
    }
    release(mask, mask->held.length - undecided);
}

void mask_feed(struct mask *mask, const char *bytes, size_t length)
{
    if (mask->count == 0 && length > 0)
        mask->sink(mask->arg, bytes, length);
    for (size_t at = 0; mask->count > 0 && at < length; at += SLICE_BYTES)
        feed_slice(mask, bytes + at, length - at < SLICE_BYTES ? length - at : SLICE_BYTES);
}

void mask_flush(struct mask *mask)
{
    release(mask, mask->held.length);
    for (size_t i = 0; i < mask->count; i++)
        mask->matchers[i].matched = 0;
}

void mask_free(struct mask *mask)
{
    if (!mask)
        return;
    for (size_t i = 0; i < mask->count; i++)
        free(mask->matchers[i].borders);
    free(mask->matchers);
    buffer_free(&mask->held);
    buffer_free(&mask->covered);
    buffer_free(&mask->masked);
    free(mask);
}
