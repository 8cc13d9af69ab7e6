# Frees disk space. It lists old files first, and after approval deletes those and no others.
id: clean_up
title: Clean up old files
description: Lists the files that have not changed for a while, and deletes them after approval.
workspace: app
preapproved: [admin] # for the listing; the gate asks in any case
exclusive: true      # so that no other command changes the list in between
timeout: 15m
shell: [bash, -euo, pipefail, -c]

inputs:
  folder: {label: Folder, choices: [logs, cache, tmp], default: logs}
  days: {type: number, label: Older than (days), whole: true, min: 1, max: 3650, default: 30}

turns:
  find:
    run: find "$INPUT_FOLDER" -xdev -type f -mmin "+$((INPUT_DAYS * 1440))" -print0 | sort -z > .clean_up.list
    next: {success: anything}

  anything:
    run: test -s .clean_up.list
    next: {success: show, failure: forget}

  show:
    run: du -ch --files0-from=.clean_up.list
    next: {success: gate}

  gate:
    approve: Delete the files listed above?
    next: {allow: delete, deny: forget, expired: forget}

  # A listed file that was written to since then is spared.
  delete:
    run: |
      while IFS= read -rd '' file; do
        if [ -f "$file" ] && [ ! "$file" -nt .clean_up.list ]; then rm -v -- "$file"; fi
      done < .clean_up.list
      df -h .
    next: {success: forget}

  forget:
    run: rm -f .clean_up.list
    next: {success: completed}
