#include "extensions/retention/log_cap.h"

#include "engine/base/buffer.h"
#include "engine/base/id.h"

#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOG_DEPTH = 2 };

struct log_file {
    char *path;
    char turn_id[ID_SIZE];
    int64_t size;
    struct timespec written;
};

static bool read_log(const FTSENT *entry, struct log_file *log)
{
    if (entry->fts_info != FTS_F || entry->fts_level != LOG_DEPTH || strcspn(entry->fts_name, ".") != ID_SIZE - 1)
        return false;
    *log = (struct log_file){.size = entry->fts_statp->st_size, .written = entry->fts_statp->st_mtim};
    memcpy(log->turn_id, entry->fts_name, ID_SIZE - 1);
    if (!id_is_valid(log->turn_id, "trn") || !id_is_valid(entry->fts_parent->fts_name, "prc"))
        return false;
    log->path = xstrdup(entry->fts_path);
    return true;
}

/* Adds a `struct log_file` for each log, and returns their total size. */
static int64_t find_logs(const char *folder, struct buffer *logs)
{
    FTS *walk = fts_open((char *const *)STRINGS(folder), FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    int64_t total = 0;

    if (!walk)
        return 0;
    for (const FTSENT *entry = NULL; (entry = fts_read(walk));) {
        struct log_file log;

        if (read_log(entry, &log)) {
            buffer_add(logs, &log, sizeof(log));
            total += log.size;
        }
    }
    fts_close(walk);
    return total;
}

static int oldest_first(const void *left_log, const void *right_log)
{
    const struct log_file *left = left_log;
    const struct log_file *right = right_log;

    if (left->written.tv_sec != right->written.tv_sec)
        return left->written.tv_sec < right->written.tv_sec ? -1 : 1;
    return strcmp(left->turn_id, right->turn_id);
}

size_t log_cap_apply(const char *folder, int64_t cap_bytes, bool (*in_use)(void *arg, const char *turn_id), void *arg)
{
    AUTO_BUFFER found = {0};
    int64_t total = find_logs(folder, &found);
    struct log_file *logs = (struct log_file *)(void *)found.data;
    size_t count = found.length / sizeof(struct log_file);
    size_t removed = 0;

    if (!logs)
        return 0;
    if (total > cap_bytes)
        qsort(logs, count, sizeof(struct log_file), oldest_first);
    for (size_t i = 0; i < count; i++) {
        if (total > cap_bytes && !in_use(arg, logs[i].turn_id) && unlink(logs[i].path) == 0) {
            total -= logs[i].size;
            removed++;
            /* This fails, as it should, while the process has other logs. */
            *strrchr(logs[i].path, '/') = '\0';
            rmdir(logs[i].path);
        }
        free(logs[i].path);
    }
    return removed;
}
