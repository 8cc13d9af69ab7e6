base_dependencies = [
  dependency('libevent_core', version: '>= 2.1.12'),
  dependency('jansson', version: '>= 2.14'),
  dependency('libsodium'),
  dependency('yaml-0.1'),
]

base_library = static_library(
  'base',
  files(
    'base/buffer.c',
    'base/clock.c',
    'base/config.c',
    'base/display.c',
    'base/document.c',
    'base/error.c',
    'base/file.c',
    'base/id.c',
    'base/json.c',
    'base/log.c',
    'base/loop.c',
    'base/memory.c',
    'base/redact.c',
    'base/subprocess.c',
    'base/table.c',
    'base/text.c',
  ),
  include_directories: root_include,
  dependencies: base_dependencies,
)
base = declare_dependency(link_with: base_library, include_directories: root_include, dependencies: base_dependencies)

# Only this target gets libpq's headers.
libpq = dependency('libpq', version: '>= 14')
store_library = static_library(
  'store',
  files(
    'store/commit.c',
    'store/connection.c',
    'store/migrate.c',
    'store/nodes.c',
    'store/rows.c',
    'store/statements.c',
    'store/store.c',
  ),
  embedded_migrations,
  dependencies: [base, libpq],
)

engine_library = static_library(
  'engine',
  files(
    'admission/admit.c',
    'admission/call.c',
    'admission/feed.c',
    'admission/forward.c',
    'admission/hold.c',
    'admission/lists.c',
    'admission/reads.c',
    'admission/replay.c',
    'admission/retire.c',
    'admission/tokens.c',
    'admission/verbs.c',
    'driver/child.c',
    'driver/commits.c',
    'driver/driver.c',
    'driver/lanes.c',
    'driver/reconcile.c',
    'driver/rows.c',
    'driver/timers.c',
    'driver/works.c',
    'graph/access.c',
    'graph/catalog.c',
    'graph/change.c',
    'graph/decide.c',
    'graph/definition.c',
    'graph/fence.c',
    'graph/form.c',
    'graph/gate.c',
    'graph/process.c',
    'graph/step.c',
    'graph/view.c',
    'graph/walk.c',
    'nodes/mailbox.c',
    'nodes/peers.c',
    'engine.c',
    'extension.c',
    'records.c',
    'settings.c',
  ),
  dependencies: base,
  link_with: store_library,
)
engine = declare_dependency(link_with: [engine_library, store_library], dependencies: base)
