program_sources += files(
  'database.c',
  'doctor.c',
  'machine.c',
  'mcp.c',
  'probe.c',
  'server.c',
  'telegram.c',
  'ward.c',
  'workspaces.c',
)
command_symbols += 'doctor_command'
