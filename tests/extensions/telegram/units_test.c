/* The bridge's pure parts. */
#include "extensions/chat/buttons.h"
#include "extensions/chat/wording.h"
#include "extensions/telegram/pace.h"
#include "extensions/telegram/render.h"
#include "extensions/telegram/update.h"
#include "tests/support/suite.h"

static const struct bot_identity bot = {7, "ops_bot"};

static void read_message(struct update *update, const char *text, const char *members)
{
    json_t *message = quoted_json("{'chat': {'id': -1}, 'from': {'id': 5}, 'date': 9%s}", members);

    json_put(message, "text", json_text(text));
    update_read(keep_json(json_pack("{si sO}", "update_id", 3, "message", message)), &bot, update);
}

#define ENTITY(type, offset, length) "{'type': '" type "', 'offset': " #offset ", 'length': " #length "}"

static const struct {
    const char *text, *entities;
    const char *corrected; /* NULL if it is not held */
} typings[] = {
    {"/run ls --all 'a' \"b\" | wc", ENTITY("bot_command", 0, 4), NULL},
    {"/run curl a.io/x grüße 😀", ENTITY("url", 10, 6), NULL},
    {"/run ls —all –l", "", "ls --all -l"},
    {"/run echo “a” ‘b’ „c“", "", "echo \"a\" 'b' \"c\""},
    {"/run cat «E » f", "", "cat <<E >> f"},
    {"/run go test ./…", "", "go test ./..."},
    {"/run a\u00a0b\u200bc", "", "a bc"},
    {"/run cat init.py", ENTITY("italic", 9, 4), "cat __init__.py"},
    {"/run a  b  c", ENTITY("spoiler", 7, 3), "a || b || c"},
    {"/run ls a/b", ENTITY("bold", 9, 1), "ls a**/**b"},
    {"/run 😀 x y", ENTITY("strikethrough", 8, 1), "😀 ~~x~~ y"},
    {"/run echo date", ENTITY("code", 10, 4), "echo `date`"},
    {"/run x", ENTITY("bold", 5, 1) "," ENTITY("italic", 5, 1), "**__x__**"},
    {"/run x y", ENTITY("underline", 5, 1), "x y"},
    {"/run x y", ENTITY("bold", 7, 4000), "x **y**"},
    {"/run x y", ENTITY("bold", 900, 1) "," ENTITY("bold", -4, -1), NULL},
    {"/run echo “—”", ENTITY("code", 5, 8), NULL},
    {"/run\necho —\nls\n", ENTITY("pre", 5, 9), NULL},
};

START_TEST(finds_what_a_phone_rewrote)
{
    AUTO(update_clear) struct update update = {0};
    AUTO_BUFFER received = {0};
    AUTO_BUFFER corrected = {0};

    read_message(&update, typings[_i].text, textf(", 'entities': [%s]", typings[_i].entities));
    ck_assert_str_eq(update.incoming.command, "run");
    bool held = typed_read(&update.incoming.typed, update.incoming.argument_at, &received, &corrected);
    ck_assert_int_eq(held, typings[_i].corrected != NULL);
    ck_assert_str_eq(corrected.data, held ? typings[_i].corrected : received.data);
    assert_contains(typings[_i].text, received.data);
}

static const struct {
    const char *text, *members, *command;
    enum incoming_kind kind;
    int64_t user, thread;
    bool is_reply;
} messages[] = {
    {"/Run@OPS_bot x", "", "run", INCOMING_TEXT, 5},
    {"/run@ops_bot2 x", "", "", INCOMING_NOTHING, 5},
    {"/run/x", "", "", INCOMING_TEXT, 5},
    {"/run x", ", 'forward_date': 1", "", INCOMING_NOTHING, 5},
    {"/run x", ", 'via_bot': {}", "", INCOMING_NOTHING, 5},
    {"/run x", ", 'sender_chat': {}", "run", INCOMING_TEXT, 0},
    {"x", ", 'message_thread_id': 4", "", INCOMING_TEXT, 5, 0},
    {"x", ", 'message_thread_id': 4, 'is_topic_message': true", "", INCOMING_TEXT, 5, 4},
    {"x", ", 'reply_to_message': {'from': {'id': 7}, 'forum_topic_created': {}}", "", INCOMING_TEXT, 5},
    {"x", ", 'reply_to_message': {'from': {'id': 8}}", "", INCOMING_TEXT, 5},
    {"x", ", 'reply_to_message': {'from': {'id': 7}}", "", INCOMING_TEXT, 5, 0, true},
};

START_TEST(reads_messages)
{
    AUTO(update_clear) struct update update = {0};

    read_message(&update, messages[_i].text, messages[_i].members);
    ck_assert_str_eq(update.incoming.key, "telegram:7:3");
    ck_assert_str_eq(update.incoming.command, messages[_i].command);
    ck_assert_int_eq(update.incoming.kind, messages[_i].kind);
    ck_assert_int_eq(update.user_id, messages[_i].user);
    ck_assert_int_eq(update.incoming.thread, messages[_i].thread);
    ck_assert_int_eq(update.incoming.is_reply, messages[_i].is_reply);
}

START_TEST(never_passes_the_rate)
{
    static const int64_t rates[] = {1, 3, 20, 60};
    int64_t rate = rates[_i];
    int64_t sent_ms[600];
    int64_t now_ms = 1;
    struct pace pace = {0};

    for (int64_t i = 0; i < (int64_t)COUNT_OF(sent_ms); i++) {
        /* A pause now and then lets a burst build up. */
        now_ms += i % 97 == 0 ? 2 * MINUTE_MS : 0;
        int64_t wait_ms = pace_next_ms(&pace, rate) - now_ms;

        ck_assert_int_le(wait_ms, 2 * MINUTE_MS / rate);
        sent_ms[i] = now_ms += wait_ms > 0 ? wait_ms : 0;
        pace_spend(&pace, rate, now_ms);
        ck_assert(i < 1 || now_ms - sent_ms[i - 1] >= SECOND_MS);
        ck_assert(i < rate || now_ms - sent_ms[i - rate] >= MINUTE_MS);
    }
}

START_TEST(text_stays_text)
{
    AUTO_JSON *prose = json_array();
    AUTO_BUFFER html = {0};

    prose_quote(prose, STYLE_BOLD, "</b>\n&lt;", 0);
    prose_add_markdown(prose, "**a** `<c>` <u>\n\n```diff\n+\tx\n```\n");
    render_html(&html, prose);
    ck_assert_str_eq(html.data, "<b>&lt;/b&gt;\\n&amp;lt;</b>\n<b>a</b> <code>&lt;c&gt;</code> &lt;u&gt;\n"
                                "<pre><code class=\"language-diff\">+⇥x\n</code></pre>");
}

START_TEST(clips_between_characters)
{
    for (size_t limit = 12; limit < 30; limit++) {
        AUTO_JSON *prose = json_array();
        AUTO_BUFFER plain = {0};

        for (int i = 0; i < 10; i++)
            prose_add(prose, STYLE_CODE, "é😀");
        prose_clip(prose, limit);
        prose_write_plain(&plain, prose);
        ck_assert(prose_length(prose) <= limit && prose_length(prose) + 1 >= limit);
        ck_assert(!strstr(plain.data, UTF8_REPLACEMENT) && text_ends_with(plain.data, "[cut short]"));
    }
}

/* Or the edit that shows the answer would cut the request. */
START_TEST(an_answer_fits_wherever_its_request_did)
{
    json_t *turn = quoted_json("{'id': 't', 'status': 'succeeded', 'outcome': 'allow', 'request': {'requester': 'a', "
                               "'command': 'true', 'novel': 3}, 'decision': {'actor': '%064d', 'surface': '%064d', "
                               "'note': '%0900d'}}",
                               0, 0, 0);
    AUTO_JSON *prose = json_array();
    AUTO_BUFFER plain = {0};
    size_t limit = 0;

    while (!wording_request_fits(turn, limit))
        limit++;
    wording_approval(prose, turn, limit, NULL);
    prose_write_plain(&plain, prose);
    ck_assert_uint_le(prose_length(prose), limit);
    assert_contains(plain.data, "novel: 3");
}

START_TEST(button_data_fits_and_reads_back)
{
    AUTO_JSON *rows = json_array();

    buttons_add(rows, 2, "Fits", BUTTON_FORM, textf("%030d", 0), textf("%031d", 1));
    buttons_add(rows, 2, "Too long", BUTTON_FORM, textf("%030d", 0), textf("%032d", 1));
    assert_at(rows, "0.1", "(absent)");
    struct button button = button_parse(text_at(rows, "0.0.data"));
    ck_assert_int_eq(button.kind, BUTTON_FORM);
    ck_assert_str_eq(button.choice, textf("%031d", 1));
    ck_assert(!button_parse("").kind && !button_parse("t").kind && !button_parse("t:x").kind);
}

void add_tests(Suite *suite)
{
    TCase *units = add_case(suite, "units");

    tcase_add_loop_test(units, finds_what_a_phone_rewrote, 0, COUNT_OF(typings));
    tcase_add_loop_test(units, reads_messages, 0, COUNT_OF(messages));
    tcase_add_loop_test(units, never_passes_the_rate, 0, 4);
    tcase_add_test(units, text_stays_text);
    tcase_add_test(units, clips_between_characters);
    tcase_add_test(units, an_answer_fits_wherever_its_request_did);
    tcase_add_test(units, button_data_fits_and_reads_back);
}
