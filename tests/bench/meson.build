executable('load', files('floor.c', 'http_client.c', 'load.c'), dependencies: [base, libpq])
