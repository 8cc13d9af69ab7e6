#include "extensions/telegram/health.h"

#include "engine/base/clock.h"
#include "engine/base/log.h"
#include "engine/base/text.h"

#define FIRST_WAIT_MS 250
#define LONGEST_WAIT_MS (30 * SECOND_MS)

static const struct {
    const char *status;
    const char *meaning;
    const char *remedy;
} conditions[] = {
    [CONDITION_OK] = {"ok", "connected"},
    [CONDITION_STANDBY] = {"standby", "another node has the bridge, or the database is away"},
    [CONDITION_CONNECTING] = {"connecting", "connecting"},
    [CONDITION_BAD_TOKEN] = {"bad_token", "the bot token is missing or was refused",
                             "put the token from BotFather in the variable that bot_token_env names, and restart"},
    [CONDITION_CONFLICT] = {"conflict", "another program is polling with this bot token",
                            "stop that program, or give this server a bot of its own"},
    [CONDITION_UNREACHABLE] = {"unreachable", "the Bot API cannot be reached",
                               "check the network and api_url; messages wait meanwhile"},
    [CONDITION_NO_CHAT] = {"no_chat", "chat_id is not set",
                           "send the bot a message in the chat, and copy the chat's id from the log"},
    [CONDITION_CHAT_UNAVAILABLE] = {"chat_unavailable", "the bot cannot write to the chat",
                                    "check chat_id, and that the bot is a member that may send messages"},
    [CONDITION_NO_TOPIC_RIGHTS] = {"no_topic_rights", "the bot cannot create topics, so it writes in General",
                                   "make the bot an administrator that may manage topics"},
};

void health_set(struct health *health, enum condition condition, const char *detail)
{
    const char *remedy = conditions[condition].remedy;

    snprintf(health->detail, sizeof(health->detail), detail ? "%s (%s)" : "%s", conditions[condition].meaning, detail);
    if (condition != health->condition && remedy)
        log_error("telegram: %s; %s", health->detail, remedy);
    else if (condition != health->condition && condition == CONDITION_OK)
        log_info("telegram: %s", health->detail);
    health->condition = condition;
    if (condition == CONDITION_OK)
        health->failures = 0;
}

int64_t health_fail(struct health *health, const struct bot_reply *reply)
{
    int64_t wait_ms = (int64_t)FIRST_WAIT_MS << health->failures;

    if (reply->retry_after_ms)
        return reply->retry_after_ms;
    if (reply->code == 401 || reply->code == 404)
        health_set(health, CONDITION_BAD_TOKEN, reply->description);
    else if (reply->code == 409)
        health_set(health, CONDITION_CONFLICT, reply->description);
    else if (reply->code == 400 || reply->code == 403)
        health_set(health, CONDITION_CHAT_UNAVAILABLE, reply->description);
    else
        health_set(health, CONDITION_UNREACHABLE, reply->description);
    health->failures += wait_ms < LONGEST_WAIT_MS;
    return wait_ms < LONGEST_WAIT_MS ? wait_ms : LONGEST_WAIT_MS;
}

json_t *health_report(const struct health *health)
{
    const char *detail = health->detail[0] ? health->detail : conditions[health->condition].meaning;

    return json_pack("{ss so ss?}", "status", conditions[health->condition].status, "detail", json_text(detail),
                     "remedy", conditions[health->condition].remedy);
}
