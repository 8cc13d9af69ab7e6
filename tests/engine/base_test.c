#include "engine/store/migrate.h"
#include "tests/support/postgres.h"
#include "tests/support/suite.h"

START_TEST(migrates)
{
    struct error err = {0};
    const char *url = postgres_new_database();

    ck_assert_msg(store_migrate(url, &err), "%s", err.message);
    ck_assert_str_eq(sql(url, "SELECT count(*) FROM migrations"), "1");
}

void add_tests(Suite *suite)
{
    tcase_add_test(add_case(suite, "migrations"), migrates);
}
