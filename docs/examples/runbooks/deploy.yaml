# Switches an application to a release that CI has built, and switches back if it is not healthy.
#
# The workspace holds:
#   artifacts/app-VERSION.tar.gz and .sha256   from CI; the archive has bin/restart and bin/health
#   releases/VERSION                           unpacked here
#   current, previous                          links to two of those
id: deploy
title: Deploy the app
description: Unpacks a release, shows what changes, and goes live after approval. An unhealthy release is rolled back.
workspace: app
exclusive: true
shell: [bash, -euo, pipefail, -c]

inputs:
  version:
    label: Version
    help: Such as v1.4.2
    required: true
    pattern: 'v[0-9]+(\.[0-9]+)*'

turns:
  unpack:
    run: |
      release=releases/$INPUT_VERSION
      if [ "$(readlink current)" = "$release" ]; then
        echo "$INPUT_VERSION is live already" >&2
        exit 1
      fi
      (cd artifacts && sha256sum --check "app-$INPUT_VERSION.tar.gz.sha256")
      rm -rf "$release"
      mkdir -p "$release"
      tar -xzf "artifacts/app-$INPUT_VERSION.tar.gz" -C "$release"
    timeout: 10m
    next: {success: changes}

  changes:
    run: |
      if [ -e current ]; then
        diff -qr current/ "releases/$INPUT_VERSION/" || [ $? = 1 ]
      else
        echo "This is the first release."
      fi
    next: {success: gate}

  gate:
    approve: Go live with the changes listed above?
    next: {allow: switch, deny: completed}

  # With no `next` for a failure, the process waits in `error`, and nothing has changed yet.
  switch:
    run: |
      if [ -e current ]; then ln -sfn "$(readlink current)" previous; fi
      ln -sfn "releases/$INPUT_VERSION" current.new
      mv -T current.new current
    next: {success: restart}

  restart:
    run: current/bin/restart
    next: {success: settle, failure: roll_back, timeout: roll_back}

  settle:
    wait: 10s
    next: {elapsed: health}

  health:
    run: current/bin/health
    timeout: 30s
    next: {success: completed, failure: roll_back, timeout: roll_back}

  roll_back:
    run: |
      test -e previous || { echo "There is no earlier release to go back to." >&2; exit 1; }
      ln -sfn "$(readlink previous)" current.new
      mv -T current.new current
      current/bin/restart
    next: {success: rolled_back}

  # It fails on purpose: a deploy that was undone should ask for attention, not look completed.
  rolled_back:
    run: |
      echo "$INPUT_VERSION was not healthy; $(readlink current) is live again." >&2
      exit 1
