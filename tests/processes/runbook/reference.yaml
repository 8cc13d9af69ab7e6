id: deploy
title: Deploy the app
workspace: app
preapproved: [oncall]     # any other operator's launch first waits in await_approval
exclusive: true           # hold the workspace's fence from start to end, children included
max_steps: 20             # timeout, env and shell may stand here too, or on a turn
inputs:
  version: {type: string, required: true, pattern: '^v[0-9.]+$'}
  target: {type: choice, choices: [staging, production], default: staging}
start: build
turns:
  build: {run: 'make VERSION="$INPUT_VERSION"', timeout: 10m, next: {success: gate}}
  gate: {approve: Ship this build?, next: {allow: why, deny: completed}}
  why: {ask: Which ticket is this for?, as: ticket, next: {answered: ship}}
  ship: {run: './ship "$INPUT_TARGET" "$INPUT_TICKET"', next: {success: settle}}
  settle: {wait: 30s, next: {elapsed: check}}
  check: {runbook: smoke_test, with: {target: $target}, next: {success: completed}}
