#include "engine/admission/verbs.h"

#define PAGING                                                                                                         \
    {.name = "limit", .type = FIELD_NUMBER, .whole = true, .min = 1, .max = 500, .default_text = "50"},                \
    {                                                                                                                  \
        .name = "cursor", .max_bytes = 16 * KIB                                                                        \
    }
#define ORDER(usual)                                                                                                   \
    {                                                                                                                  \
        .name = "order", .type = FIELD_CHOICE, .choices = STRINGS("asc", "desc"), .default_text = (usual)              \
    }
#define STATUS "(active|waiting|error|completed|aborted)"

static const struct field launch_form[] = {
    {.name = "definition", .required = true, .max_bytes = NAME_SIZE - 1},
    {.name = "input", .type = FIELD_OBJECT},
    {.name = "title", .max_bytes = TITLE_SIZE - 1},
    {.name = "node", .max_bytes = NAME_SIZE - 1},
    {.name = "unattended", .type = FIELD_BOOLEAN},
    {0},
};
static const struct field act_form[] = {
    {.name = "input", .type = FIELD_OBJECT},
    {.name = "turnId", .max_bytes = ID_SIZE - 1},
    {0},
};
static const struct field stop_form[] = {{.name = "turnId", .max_bytes = ID_SIZE - 1}, {0}};
static const struct field rename_form[] = {{.name = "title", .required = true, .max_bytes = TITLE_SIZE - 1}, {0}};

static const struct field page_form[] = {PAGING, {0}};
static const struct field node_page_form[] = {PAGING, {.name = "node", .max_bytes = NAME_SIZE - 1}, {0}};
static const struct field processes_form[] = {
    PAGING,
    {.name = "status", .pattern = STATUS "(," STATUS ")*"},
    {.name = "definition"},
    {.name = "node"},
    {.name = "owner"},
    {.name = "attention",
     .type = FIELD_CHOICE,
     .choices = STRINGS("approval", "question", "recovery", "error", "true", "false")},
    {.name = "archived", .type = FIELD_CHOICE, .choices = STRINGS("false", "true", "any"), .default_text = "false"},
    {.name = "q", .max_bytes = TITLE_SIZE - 1},
    {.name = "parent"},
    {0},
};
static const struct field turns_form[] = {PAGING, ORDER("asc"), {0}};
static const struct field events_form[] = {
    PAGING,
    {.name = "after", .type = FIELD_NUMBER, .whole = true, .min = 0, .max = 1e15},
    {0},
};
static const struct field recovery_form[] = {PAGING, {.name = "needsOperator", .type = FIELD_BOOLEAN}, {0}};
static const struct field audit_form[] = {
    PAGING, ORDER("desc"), {.name = "actor"}, {.name = "processId"}, {.name = "since"}, {.name = "until"}, {0},
};
static const struct field new_token_form[] = {
    {.name = "actor", .max_bytes = NAME_SIZE - 1},
    {.name = "label", .max_bytes = 200},
    {.name = "expiresInSeconds", .type = FIELD_NUMBER, .min = 1, .max = 3153600000},
    {0},
};
static const struct field tokens_form[] = {PAGING, {.name = "actor"}, {0}};

static const struct verb_def verbs[VERB_COUNT] = {
    [VERB_LAUNCH] = {"launch", run_change, launch_form, .writes = true},
    [VERB_ACT] = {"act", run_change, act_form, .writes = true},
    [VERB_CANCEL] = {"cancel", run_change, stop_form, .writes = true},
    [VERB_ABORT] = {"abort", run_change, stop_form, .writes = true},
    [VERB_ARCHIVE] = {"archive", run_change, .writes = true},
    [VERB_UNARCHIVE] = {"unarchive", run_change, .writes = true},
    [VERB_RENAME] = {"rename", run_change, rename_form, .writes = true},
    [VERB_DELETE] = {"delete", run_change, .writes = true},

    [VERB_GET_PROCESS] = {"get_process", run_get_process},
    [VERB_GET_TURN] = {"get_turn", run_get_turn},
    [VERB_QUERY_PROCESS] = {"query_process", run_query, .checks_input = true},
    [VERB_QUERY_TURN] = {"query_turn", run_query, .checks_input = true},
    [VERB_LIST_PROCESSES] = {"list_processes", run_list_processes, processes_form},
    [VERB_LIST_TURNS] = {"list_turns", run_list_turns, turns_form},
    [VERB_LIST_EVENTS] = {"list_events", run_list_events, events_form},
    [VERB_LIST_CHANGES] = {"list_changes", run_list_changes, page_form},
    [VERB_LIST_RECOVERY] = {"list_recovery", run_list_recovery, recovery_form},
    [VERB_LIST_DEFINITIONS] = {"list_definitions", run_list_definitions, node_page_form},
    [VERB_GET_DEFINITION] = {"get_definition", run_get_definition},
    [VERB_LIST_NODES] = {"list_nodes", run_list_nodes, page_form},
    [VERB_RETIRE_NODE] = {"retire_node", run_retire_node, .writes = true, .admin_only = true},
    [VERB_VIEW_PROCESSES] = {"view_processes", run_view_processes, .checks_input = true},
    [VERB_LIST_AUDIT] = {"list_audit", run_list_audit, audit_form, .admin_only = true},
    [VERB_REPORT] = {"report", run_report, node_page_form},
    [VERB_ME] = {"me", run_me},

    [VERB_CREATE_TOKEN] = {"create_token", run_create_token, new_token_form, .writes = true},
    [VERB_LIST_TOKENS] = {"list_tokens", run_list_tokens, tokens_form},
    [VERB_DELETE_TOKEN] = {"delete_token", run_delete_token, .writes = true},
    [VERB_CREATE_LINK] = {"create_link", run_create_link, .writes = true},
    [VERB_CREATE_SESSION] = {"create_session", run_create_session, .writes = true},
    [VERB_DELETE_SESSION] = {"delete_session", run_delete_session, .writes = true},
};

const struct verb_def *verb_def(enum verb verb)
{
    return &verbs[verb];
}

const char *verb_name(enum verb verb)
{
    return verbs[verb].name;
}
