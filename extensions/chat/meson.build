chat_library = static_library(
  'chat',
  files(
    'attachment.c',
    'buttons.c',
    'chat.c',
    'courier.c',
    'dialogue.c',
    'exchange.c',
    'follower.c',
    'launcher.c',
    'ledger.c',
    'listener.c',
    'narrator.c',
    'prose.c',
    'task.c',
    'typed.c',
    'wording.c',
  ),
  dependencies: [engine, dependency('libcmark')],
)
chat = declare_dependency(link_with: chat_library, dependencies: engine)
