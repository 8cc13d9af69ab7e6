/* The spool and the order. A fuzzer cannot guess a checksum, so besides being parsed as it is, the input
 * fills records that are sealed here. */
#include "processes/command/format/order.h"
#include "tests/fuzz/targets.h"

static void add_record(struct buffer *out, enum record_type type, enum stream stream, const void *bytes, size_t length)
{
    struct record_header header = record_seal(type, stream, &(struct iovec){(void *)bytes, length}, 1);

    buffer_add(out, &header, sizeof(header));
    buffer_add(out, bytes, length);
}

static void fill(void *out, size_t size, const char *bytes, size_t length)
{
    memcpy(out, bytes, length < size ? length : size);
}

/* From a block of exactly that size, so that reading past its end is noticed. */
static struct journal parse(const char *bytes, size_t length)
{
    AUTO_FREE char *exact = xmalloc(length + !length);
    struct journal journal;

    memcpy(exact, bytes, length);
    journal_parse(exact, length, &journal);
    EXPECT(!journal.untouched || (!journal.has_receipt && !journal.damage && !journal.started.supervisor.pid));
    if (journal.has_receipt) {
        EXPECT(journal.receipt.ending >= ENDED_BY_ITSELF && journal.receipt.ending <= ENDED_UNSTARTED);
        EXPECT(journal.receipt.exit_code >= -1 && journal.receipt.exit_code <= 255);
        EXPECT(memchr(journal.receipt.message, '\0', sizeof(journal.receipt.message)));
    }
    return journal;
}

/* A receipt is read exactly or not at all, and a spool that was written to never looks untouched. */
static void check_control(const char *bytes, size_t length, size_t place)
{
    struct prepared_record prepared = {SPOOL_MAGIC, SPOOL_VERSION};
    struct receipt receipt = {0};
    AUTO_BUFFER spool = {0};

    fill(&receipt, sizeof(receipt), bytes, length);
    add_record(&spool, RECORD_PREPARED, 0, &prepared, sizeof(prepared));
    add_record(&spool, RECORD_STARTED, 0, &(struct started_record){{1, 1}}, sizeof(struct started_record));
    add_record(&spool, RECORD_RECEIPT, 0, &receipt, sizeof(receipt));
    size_t written = spool.length;
    memset(buffer_reserve(&spool, SPOOL_CONTROL_BYTES), 0, SPOOL_CONTROL_BYTES);

    struct journal whole = parse(spool.data, SPOOL_CONTROL_BYTES);
    EXPECT(whole.has_receipt ? memcmp(&whole.receipt, &receipt, sizeof(receipt)) == 0 : whole.damage != NULL);
    struct journal cut = parse(spool.data, place % written);
    EXPECT(!cut.has_receipt && !cut.untouched && cut.damage);
    spool.data[place % written] ^= (char)(1 << length % 8);
    struct journal flipped = parse(spool.data, SPOOL_CONTROL_BYTES);
    EXPECT(!flipped.has_receipt && !flipped.untouched && flipped.damage);
}

/* Each line is a record, of stderr if its length is odd. A torn area gives a prefix. */
static void check_output(const char *bytes, size_t length, size_t place)
{
    AUTO_BUFFER area = {0};
    AUTO_BUFFER expected = {0};
    AUTO_BUFFER whole = {0};
    AUTO_BUFFER torn = {0};

    for (size_t at = 0, size = 0; at < length; at += size) {
        const char *end = memchr(bytes + at, '\n', length - at);

        size = end ? (size_t)(end + 1 - (bytes + at)) : length - at;
        add_record(&area, RECORD_OUTPUT, size % 2, bytes + at, size);
        if (size % 2 == STREAM_STDOUT)
            buffer_add(&expected, bytes + at, size);
    }
    journal_parse_output(buffer_text(&area), area.length, STREAM_STDOUT, &whole);
    journal_parse_output(buffer_text(&area), place % (area.length + 1), STREAM_STDOUT, &torn);
    EXPECT(same_bytes(&whole, expected.data, expected.length));
    EXPECT(torn.length <= expected.length && same_bytes(&torn, expected.data, torn.length));
}

void fuzz_spool(const char *bytes, size_t length)
{
    AUTO_BUFFER slot = {0};
    AUTO_BUFFER tail = {0};
    AUTO_BUFFER output = {0};
    size_t place = 0;
    int64_t end = 0;

    for (size_t i = 0; i < length; i++)
        place = place * 31 + (unsigned char)bytes[i];
    parse(bytes, length);
    journal_parse_output(bytes, length, STREAM_STDOUT, &output);
    check_control(bytes, length, place);
    check_output(bytes, length, place);

    add_record(&slot, RECORD_TAIL, 0, bytes, length);
    journal_parse_tail(bytes, length, &tail, &end);
    journal_parse_tail(slot.data, slot.length, &tail, &end);
    EXPECT(end >= (int64_t)tail.length);
}

static size_t count_of(const char **list)
{
    size_t count = 0;

    while (list[count])
        count++;
    return count;
}

/* The input is a whole message, and then the items of one. No item may be lost or invented, and
 * whatever is masked is some variable's value. */
void fuzz_order(const char *bytes, size_t length)
{
    AUTO(order_free) struct order raw;
    AUTO(order_free) struct order order;
    AUTO_BUFFER message = {0};
    size_t counts[UINT8_MAX + 1] = {0};

    EXPECT(!order_parse(bytes, length, &raw) || raw.terms.version == ORDER_VERSION);
    order_begin(&message, (struct order_terms){.kind = ORDER_RUN});
    buffer_add(&message, bytes, length);
    if (!order_parse(message.data, message.length, &order))
        return;

    for (size_t i = 0; i < length; i++)
        counts[(unsigned char)bytes[i]] += i == 0 || bytes[i - 1] == '\0';
    EXPECT(order.arguments[0] && order.directory && order.log_path && bytes[length - 1] == '\0');
    EXPECT(count_of(order.arguments) == counts[ITEM_ARGUMENT] && count_of(order.secrets) == counts[ITEM_SECRET]);
    EXPECT(count_of(order.variables) == counts[ITEM_VARIABLE] + counts[ITEM_SECRET]);
    const char **secret = order.secrets;
    for (const char **variable = order.variables; *variable; variable++)
        if ((*variable)[-1] == ITEM_SECRET)
            EXPECT(*secret++ == strchr(*variable, '=') + 1);
}
