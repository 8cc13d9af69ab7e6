/* A bridge's records, held in memory and written behind. Whatever changes within one loop pass is
 * stored in one commit, so the database always holds a state that the bridge really was in. */
#pragma once

#include "engine/base/json.h"

struct engine;
struct ledger;

/* Calls `settled` each time that the database has caught up, first when the records are loaded. */
struct ledger *ledger_open(struct engine *engine, const char *space, void (*settled)(void *arg), void *arg);
/* What is not yet written is dropped. */
void ledger_close(struct ledger *ledger);
bool ledger_is_settled(const struct ledger *ledger);

/* Values are borrowed, and never changed in place. A table is an object, oldest member first. */
json_t *ledger_table(const struct ledger *ledger, const char *table);
json_t *ledger_get(const struct ledger *ledger, const char *table, const char *id);
/* These steal `value`, and NULL deletes. ledger_set changes one member of a record, if the record exists. */
void ledger_put(struct ledger *ledger, const char *table, const char *id, json_t *value);
void ledger_set(struct ledger *ledger, const char *table, const char *id, const char *member, json_t *value);

/* The changes between these two, which must be in one loop pass, are undone unless `keep` is set. */
void ledger_begin(struct ledger *ledger);
void ledger_end(struct ledger *ledger, bool keep);
