#include "extensions/chat/wording.h"

#include "engine/base/clock.h"
#include "engine/base/display.h"
#include "engine/base/text.h"

#include <inttypes.h>

enum {
    SUMMARY_BYTES = 3000,
    LINE_BYTES = 400,
    TAIL_BYTES = 1400,
    TAIL_LINES = 30,
    NOTE_BYTES = 250,
    ANSWER_ROOM = 450, /* an actor, a surface, a time and a note */
};

static void add_duration(json_t *prose, int64_t ms)
{
    if (ms < SECOND_MS)
        prose_printf(prose, "%" PRId64 " ms", ms);
    else if (ms < 10 * MINUTE_MS)
        prose_printf(prose, "%.4g s", (double)ms / SECOND_MS);
    else
        prose_printf(prose, "%" PRId64 " min %" PRId64 " s", ms / MINUTE_MS, ms % MINUTE_MS / SECOND_MS);
}

/* A line of its own, if there is any text. */
static void add_line(json_t *prose, const char *label, enum style style, const char *text, size_t limit)
{
    if (!text_or_null(text))
        return;
    prose_break(prose);
    prose_add(prose, STYLE_PLAIN, label);
    prose_quote(prose, style, text, limit);
}

static void add_heading(json_t *prose, const char *sign, const char *text)
{
    prose_break(prose);
    prose_printf(prose, "%s ", sign);
    prose_quote(prose, STYLE_BOLD, text, LINE_BYTES);
}

static bool has_status(const json_t *record, const char *status)
{
    return text_equal(json_get_text(record, "status"), status);
}

void wording_start(json_t *prose, const json_t *turn, bool submitted)
{
    const char *summary = json_get_text(turn, "summary");
    bool is_command = json_get_boolean(turn, "hasOutput") || json_get(json_get(turn, "result"), "command");
    const char *actor = json_get_text(turn, "actor");

    if (!summary)
        return;
    if (submitted && actor) {
        add_heading(prose, "▶", actor);
        prose_printf(prose, " submitted");
    } else {
        add_heading(prose, "▶",
                    text_equal(json_get_text(turn, "name"), "execute_command") ? "Running"
                                                                               : json_get_text(turn, "name"));
    }
    prose_printf(prose, "%s:%s", has_status(turn, "queued") ? " (queued)" : "", is_command ? "" : " ");
    prose_quote(prose, is_command ? STYLE_BLOCK : STYLE_PLAIN, summary, SUMMARY_BYTES);
}

static void add_verdict(json_t *prose, const json_t *turn, const json_t *result)
{
    const char *outcome = json_get_text(turn, "outcome");
    const json_t *code = json_get(result, "exitCode");
    AUTO_FREE char *exit = xasprintf("Exit %" PRId64, json_get_integer(result, "exitCode"));

    if (json_get_boolean(result, "cancelled"))
        add_heading(prose, "⏹", "Cancelled");
    else if (text_equal(outcome, "command_timed_out") || text_equal(outcome, "timeout"))
        add_heading(prose, "⏱", "Timed out");
    else if (code)
        add_heading(prose, json_integer_value(code) == 0 ? "✅" : "❌", exit);
    else if (json_get(result, "signal"))
        add_heading(prose, "❌", json_get_text(result, "signal"));
    else
        add_heading(prose, "⚠", json_is_false(json_get(result, "started")) ? "Never started" : "Result unknown");

    if (json_get_text(turn, "stoppedBy"))
        prose_printf(prose, " by %s", json_get_text(turn, "stoppedBy"));
    if (json_get(result, "durationMs") && json_get_boolean(result, "started")) {
        prose_printf(prose, " after ");
        add_duration(prose, json_get_integer(result, "durationMs"));
    }
}

static void add_stream(json_t *prose, const json_t *result, const char *stream, json_t *long_streams)
{
    const char *bytes = json_get_text(result, stream);
    AUTO_FREE char *truncated = xasprintf("%sTruncated", stream);
    AUTO_BUFFER plain = {0};

    if (!text_or_null(bytes))
        return;
    display_add_plain(&plain, bytes, strlen(bytes));
    const char *text = buffer_text(&plain);
    size_t earliest = utf8_tail_start(text, plain.length, TAIL_BYTES);
    size_t start = plain.length;
    /* Whole lines, unless the last one is too long by itself. */
    for (size_t at = plain.length, lines = 0; at-- > earliest && lines < TAIL_LINES;) {
        if (at == 0 || text[at - 1] == '\n') {
            start = at;
            lines++;
        }
    }
    start = start == plain.length ? earliest : start;

    bool is_long = start > 0 || json_get_boolean(result, truncated);
    if (is_long)
        json_push(long_streams, json_text(stream));
    prose_break(prose);
    if (is_long || text_equal(stream, "stderr"))
        prose_printf(prose, is_long ? "The end of %s:" : "%s:", stream);
    if (!text_is_blank(text + start))
        prose_add(prose, STYLE_BLOCK, text + start);
}

static void add_decision(json_t *prose, const json_t *decision)
{
    if (decision)
        prose_printf(prose, " by %s through %s", json_get_text(decision, "actor"), json_get_text(decision, "surface"));
    add_line(prose, "Note: ", STYLE_PLAIN, json_get_text(decision, "note"), NOTE_BYTES);
}

void wording_end(json_t *prose, const json_t *turn, json_t *long_streams)
{
    const json_t *result = json_get(turn, "result");
    const json_t *answer = json_get(turn, "answer");
    const char *message = json_get_text(result, "message");

    if (answer) {
        add_heading(prose, "💬", json_get_text(answer, "actor"));
        prose_printf(prose, " answered: ");
        prose_quote(prose, STYLE_PLAIN, json_get_text(answer, "text"), SUMMARY_BYTES);
    } else if (json_get(turn, "decision")) {
        add_heading(prose, "✔", json_get_boolean(json_get(turn, "decision"), "forced") ? "Forced" : "Resolved");
        add_decision(prose, json_get(turn, "decision"));
    } else if (json_get(result, "command")) {
        add_verdict(prose, turn, result);
        add_line(prose, NULL, STYLE_PLAIN, message, LINE_BYTES);
        add_stream(prose, result, "stdout", long_streams);
        add_stream(prose, result, "stderr", long_streams);
    } else if (text_equal(json_get_text(turn, "kind"), "server_automatic")) {
        prose_add_markdown(prose, json_get_text(turn, "markdown"));
    }
    if (!text_equal(json_get_text(turn, "error"), message))
        add_line(prose, "⚠ ", STYLE_PLAIN, json_get_text(turn, "error"), LINE_BYTES);
}

static void add_directory(json_t *prose, const char *label, const json_t *process)
{
    const json_t *state = json_get(process, "state");
    const char *directory = json_get_text(state, json_get(state, "cwd") ? "cwd" : "defaultCwd");

    if (directory)
        prose_add(prose, STYLE_PLAIN, label);
    prose_quote(prose, STYLE_CODE, directory, LINE_BYTES);
}

void wording_prompt(json_t *prose, const json_t *process, const json_t *turn)
{
    const char *attention = json_get_text(process, "attention");
    const char *first_action = json_get_text(json_array_get(json_get(process, "actions"), 0), "id");

    if (has_status(process, "error")) {
        add_heading(prose, "⚠", "Stopped with an error");
        prose_printf(prose, " at %s. Nothing runs again unless someone asks for it.", json_get_text(turn, "name"));
    } else if (json_get(turn, "question")) {
        add_heading(prose, "❓", "Question");
        add_line(prose, NULL, STYLE_PLAIN, json_get_text(turn, "question"), SUMMARY_BYTES);
        add_line(prose, NULL, STYLE_PLAIN, "Reply to this message with your answer.", 0);
    } else if (attention) {
        add_heading(prose, "⛔", text_equal(attention, "recovery") ? "Recovery is blocked" : "Waiting for a person");
        add_line(prose, NULL, STYLE_PLAIN, json_get_text(turn, "summary"), SUMMARY_BYTES / 2);
        add_line(prose, "Reason: ", STYLE_CODE, json_get_text(turn, "reason"), LINE_BYTES);
    } else {
        prose_printf(prose, "Ready on %s", json_get_text(process, "node"));
        add_directory(prose, " in ", process);
        prose_printf(prose, text_equal(first_action, "run_command") ? ". Reply with a command." : ".");
    }
}

void wording_status(json_t *prose, const json_t *process, const json_t *turn)
{
    prose_quote(prose, STYLE_BOLD, json_get_text(process, "title"), 0);
    prose_printf(prose, " is %s on %s", json_get_text(process, "status"), json_get_text(process, "node"));
    add_directory(prose, " in ", process);
    add_line(prose, "Owner: ", STYLE_PLAIN, json_get_text(process, "owner"), 0);
    add_line(prose, "Process: ", STYLE_CODE, json_get_text(process, "id"), 0);
    add_line(prose, "Turn: ", STYLE_PLAIN, json_get_text(turn, "name"), 0);
    if (turn)
        prose_printf(prose, ", %s, since %s", json_get_text(turn, "status"), json_get_text(turn, "startedAt"));
    add_line(prose, NULL, STYLE_BLOCK, json_get_text(turn, "summary"), LINE_BYTES);
    add_line(prose, "⚠ ", STYLE_PLAIN, json_get_text(turn, "error"), LINE_BYTES);
}

void wording_ending(json_t *prose, const json_t *process)
{
    if (!process)
        add_heading(prose, "🗑", "Deleted");
    else
        add_heading(prose, "🏁", has_status(process, "completed") ? "Completed" : "Aborted");
}

static void add_request_member(json_t *prose, const char *name, const json_t *value)
{
    static const char *const names[] = {"reason",  "workspace", "path",      "cwd", "sandbox",
                                        "network", "approvers", "expiresAt", NULL};
    static const char *const labels[] = {"Reason",  "Workspace", "Path",      "Directory",
                                         "Sandbox", "Network",   "Approvers", "Expires"};
    int known = text_index(names, name);
    AUTO_FREE char *label = xasprintf("%s: ", known < 0 ? name : labels[known]);
    AUTO_FREE char *text = json_to_words(value);

    if (text_equal(name, "timeoutMs")) {
        prose_break(prose);
        prose_printf(prose, "Timeout: ");
        add_duration(prose, json_integer_value(value));
        return;
    }
    /* In a code span, a requester's words cannot become a link or a command to tap. */
    add_line(prose, label, text_index(STRINGS("reason", "path", "cwd"), name) < 0 ? STYLE_PLAIN : STYLE_CODE, text, 0);
    if (text_equal(name, "sandbox") && text_equal(text, "none"))
        prose_add(prose, STYLE_BOLD, " ⚠ not sandboxed");
}

void wording_request(json_t *prose, const json_t *turn)
{
    json_t *request = json_get(turn, "request");
    const char *name = NULL;
    json_t *value = NULL;

    add_heading(prose, "🔐", "Approval");
    prose_printf(prose, " asked by %s", json_get_text(request, "requester"));
    if (!json_get(request, "command"))
        add_line(prose, NULL, STYLE_PLAIN, json_get_text(turn, "summary"), 0);
    add_line(prose, NULL, STYLE_BLOCK, json_get_text(request, "command"), 0);
    add_line(prose, NULL, STYLE_DIFF, json_get_text(request, "diff"), 0);
    /* Members that we do not know are shown too, so that nothing is approved unseen. */
    json_object_foreach (request, name, value)
        if (!json_is_null(value) && text_index(STRINGS("requester", "command", "diff"), name) < 0)
            add_request_member(prose, name, value);
}

bool wording_request_fits(const json_t *turn, size_t limit)
{
    AUTO_JSON *whole = json_array();

    wording_request(whole, turn);
    return prose_length(whole) + ANSWER_ROOM <= limit;
}

static void add_answer(json_t *prose, const json_t *turn)
{
    const char *outcome = json_get_text(turn, "outcome");

    if (text_equal(outcome, "allow"))
        add_heading(prose, "✅", "Allowed");
    else if (text_equal(outcome, "deny"))
        add_heading(prose, "🚫", "Denied");
    else if (text_equal(outcome, "expired"))
        add_heading(prose, "⏱", "Expired");
    else
        add_heading(prose, "⏹", "Cancelled");
    if (!json_get(turn, "decision") && json_get(turn, "stoppedBy"))
        prose_printf(prose, " by %s", json_get_text(turn, "stoppedBy"));
    add_decision(prose, json_get(turn, "decision"));
}

void wording_approval(json_t *prose, const json_t *turn, size_t limit, const char *public_url)
{
    AUTO_FREE char *command = xasprintf("turnout approve %s", json_get_text(turn, "id"));

    if (wording_request_fits(turn, limit)) {
        wording_request(prose, turn);
    } else {
        add_heading(prose, "🔐", "Approval");
        prose_printf(prose,
                     " asked by %s\nThe request is too long for a message, so it is in the document above and cannot "
                     "be allowed from here.\n",
                     json_get_text(json_get(turn, "request"), "requester"));
        if (public_url)
            prose_printf(prose, "Console: %s#/processes/%s", public_url, json_get_text(turn, "processId"));
        add_line(prose, "Terminal: ", STYLE_CODE, command, 0);
    }
    if (!has_status(turn, "waiting"))
        add_answer(prose, turn);
}
