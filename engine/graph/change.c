#include "engine/graph/change.h"

void change_begin(struct change *change, const struct process *before)
{
    *change = (struct change){0};
    if (before)
        process_copy(&change->process, before);
}

void change_clear(struct change *change)
{
    process_clear(&change->process);
    for (size_t i = 0; i < change->left_count; i++)
        turn_clear(&change->left[i]);
    free(change->left);
    free(change->history);
    json_decref(change->child.input);
    *change = (struct change){0};
}

const struct turn *change_find_turn(const struct change *change, const char *turn_id)
{
    for (size_t i = 0; i < change->left_count; i++)
        if (text_equal(change->left[i].id, turn_id))
            return &change->left[i];
    return text_equal(change->process.turn.id, turn_id) ? &change->process.turn : NULL;
}

void process_event_clear(struct process_event *event)
{
    json_decref(event->input);
    json_decref(event->facts);
    json_decref(event->recovery);
    *event = (struct process_event){0};
}
