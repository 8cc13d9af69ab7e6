/* A backup is a gzipped tar file: the state directory's lasting files, and beside them a manifest
 * and the database as pg_dump's custom format. Later versions must go on reading format 1. */
#pragma once

#define ARCHIVE_MANIFEST "turnout-backup.json"
#define ARCHIVE_DATABASE "turnout-backup.dump"
/* Where a restore works, below the state directory. */
#define ARCHIVE_SCRATCH ".restore"

enum { ARCHIVE_FORMAT = 1 };
