# Every kind of turn. Each command appends its name to `ran`, and ends once the test makes NAME.go.
id: tour
title: Grand tour
workspace: app
exclusive: true
inputs:
  version: {label: Version, required: true, pattern: 'v[0-9]+'}
turns:
  build:
    run: echo "build $INPUT_VERSION" >> ran; until [ -e build.go ]; do sleep 0.02; done; echo built
    next: {success: gate}
  gate: {approve: 'Ship this build?', next: {allow: why}}
  why: {ask: 'Which ticket is this for?', as: ticket, next: {answered: settle}}
  settle: {wait: 1h, next: {elapsed: check}}
  check: {runbook: tour_check, with: {ticket: $ticket}, next: {success: completed}}
