# The program writes its own man page and completion, so they are made when it is installed.
meson.add_install_script(
  find_program('install-generated'),
  meson.project_build_root() / 'turnout',
  get_option('mandir'),
  get_option('datadir'),
)
install_data(meson.project_source_root() / 'README.md', install_dir: get_option('datadir') / 'doc/turnout')
install_subdir(meson.project_source_root() / 'docs', install_dir: get_option('datadir') / 'doc/turnout')
