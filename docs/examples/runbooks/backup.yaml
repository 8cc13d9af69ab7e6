# Archives data/ into backups/, and proves that the archive restores before it counts as a backup.
# Old backups go only after that. It asks nothing, so cron can launch it as a preapproved actor.
id: backup
title: Back up the data
description: Archives data/, restores the archive to compare it, and then drops the oldest backups.
workspace: app
preapproved: [admin]
exclusive: true
timeout: 1h
shell: [bash, -euo, pipefail, -c]

inputs:
  keep: {type: number, label: Backups to keep, whole: true, min: 1, max: 365, default: 14}

turns:
  archive:
    run: |
      mkdir -p backups
      tar -czf backups/unverified.tar.gz data
    next: {success: verify}

  verify:
    run: |
      restored=$(mktemp -d backups/restored.XXXXXX)
      trap 'chmod -R u+w "$restored"; rm -rf "$restored"' EXIT
      tar -xzf backups/unverified.tar.gz -C "$restored"
      diff -qr --no-dereference data "$restored/data"
    next: {success: publish}

  publish:
    run: |
      cd backups
      name=data-$(date -u +%Y%m%dT%H%M%S.%3NZ).tar.gz
      mv unverified.tar.gz "$name"
      sha256sum "$name" > "$name.sha256"
      sync "$name" "$name.sha256" .
      du -h "$name"
    next: {success: prune}

  prune:
    run: |
      cd backups
      printf '%s\n' data-*.tar.gz | sort | head -n "-$INPUT_KEEP" | while read -r old; do
        rm -fv -- "$old" "$old.sha256"
      done
    next: {success: completed}
