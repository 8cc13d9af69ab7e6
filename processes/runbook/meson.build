runbook_library = static_library(
  'runbook',
  files(
    'approvals.c',
    'course.c',
    'folders.c',
    'inputs.c',
    'inventory.c',
    'library.c',
    'preview.c',
    'revision.c',
    'rules.c',
    'runbooks.c',
    'spec.c',
    'turns.c',
  ),
  dependencies: workspace,
)
runbook = declare_dependency(link_with: runbook_library, dependencies: workspace)
extension_dependencies += runbook
extension_symbols += 'runbooks_extension'
