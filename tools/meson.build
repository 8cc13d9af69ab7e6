subdir('turnout')
subdir('packaging')
