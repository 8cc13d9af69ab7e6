/* Sign-in links, the console's cookie, and who may use it. */
#include "tests/extensions/http/wire.h"

static struct response sign_in(const struct server *server, const char *secret, const char *origin)
{
    return http(server, (struct exchange){"POST", "/session", "", .body = textf("{\"token\": \"%s\"}", secret),
                                          .headers = STRINGS(textf("Origin: %s", origin))});
}

static const char *cookie_from(struct response response)
{
    const char *cookie = header_of(response.headers, "Set-Cookie");

    ck_assert_msg(response.status == 201, "%s", response.body);
    return textf("Cookie: theme=dark; %.*s; other=1", (int)strcspn(cookie, ";"), cookie);
}

static struct response with(const struct server *server, const char *method, const char *path,
                            const char *const *headers)
{
    return http(server, (struct exchange){method, path, "", .headers = headers});
}

START_TEST(a_link_opens_one_session_which_dies_with_its_token)
{
    struct server *server = server_with("actors: {oncall: {}}\n");
    const json_t *token = api_post(server, NULL, "/tokens", "{'actor': 'oncall'}");
    const json_t *link = api_post(server, text_at(token, "token"), "/login-links", NULL);
    const char *secret = text_at(link, "token");
    const char *origin = textf("Origin: %s", server->url);

    assert_at(link, "url", textf("%s/#login=%s", server->url, secret));
    assert_refused(get(server, secret, "/me"), 401, "unauthenticated");

    struct response session = sign_in(server, secret, server->url);
    const char *cookie = cookie_from(session);
    assert_at(session.json, "token", "(absent)");
    assert_contains(session.headers, textf("turnout_session_%d=", server->port));
    assert_contains(session.headers, "; Path=/; Max-Age=259");
    assert_contains(session.headers, "; HttpOnly; SameSite=Strict\r\n");
    assert_refused(sign_in(server, secret, server->url), 401, "unauthenticated");
    assert_at(with(server, "GET", "/me", STRINGS(cookie)).json, "actor", "oncall");
    assert_at(with(server, "GET", "/me", STRINGS(cookie, "Authorization: Basic Zm9yOnByb3h5")).json, "actor", "oncall");

    struct response out = with(server, "DELETE", "/session", STRINGS(cookie, origin));
    ck_assert_int_eq(out.status, 204);
    assert_contains(out.headers, "=; Path=/; Max-Age=0;");
    assert_refused(with(server, "GET", "/me", STRINGS(cookie)), 401, "unauthenticated");
    assert_at(api_get(server, NULL, "/audit?limit=1"), "items.0.surface", "web");

    cookie = cookie_from(sign_in(server, textf(" %s\\n", text_at(token, "token")), server->url));
    ck_assert_int_eq(with(server, "GET", "/me", STRINGS(cookie)).status, 200);
    ck_assert_int_eq(http(server, (struct exchange){"DELETE", textf("/tokens/%s", text_at(token, "id"))}).status, 204);
    assert_refused(with(server, "GET", "/me", STRINGS(cookie)), 401, "unauthenticated");
}
END_TEST

START_TEST(no_other_site_can_use_the_cookie)
{
    struct server *server = server_with("");
    const char *cookie = cookie_from(sign_in(server, server->token, server->url));
    const char *own = textf("Origin: %s", server->url);
    const char *rebound = textf("rebound.example:%d", server->port);
    const char *const strangers[][2] = {
        {NULL},
        {"Origin: https://other.example"},
        {"Origin: null"},
        {textf("Origin: http://127.0.0.1:%d", server->port + 1)},
        {textf("Origin: http://localhost:%d", server->port)},
        {textf("%s.other.example", own)},
        {own, "Sec-Fetch-Site: same-site"},
        {textf("Origin: http://%s", rebound), textf("Host: %s", rebound)},
    };

    for (size_t i = 0; i < COUNT_OF(strangers); i++)
        assert_refused(with(server, "POST", "/tokens", STRINGS(cookie, strangers[i][0], strangers[i][1])), 403,
                       "forbidden");
    assert_refused(with(server, "GET", "/me", STRINGS(cookie, textf("Host: %s", rebound))), 403, "forbidden");
    assert_refused(with(server, "GET", "/me", STRINGS(cookie, "Sec-Fetch-Site: cross-site")), 403, "forbidden");
    assert_refused(sign_in(server, server->token, "https://other.example"), 403, "forbidden");
    assert_at(api_get(server, NULL, "/tokens"), "items", "[]");
    ck_assert_int_eq(with(server, "POST", "/tokens", STRINGS(cookie, own, "Sec-Fetch-Site: same-origin")).status, 201);

    /* A bearer token is not sent by a browser on its own, so any name will do for it. */
    struct response link =
        http(server, (struct exchange){"POST", "/login-links", .headers = STRINGS("Host: a.example")});
    assert_contains(text_at(link.json, "url"), server->url);
}
END_TEST

START_TEST(behind_a_proxy_the_public_url_decides)
{
    struct server *server = server_with("public_url: https://OPS.example.com:443/turnout/\n");
    const char *origin = "Origin: https://ops.example.com";
    struct response session = sign_in(server, server->token, "https://ops.example.com");
    const char *cookie = cookie_from(session);

    assert_contains(session.headers, "; Path=/turnout/;");
    assert_contains(session.headers, "; Secure\r\n");
    assert_contains(text_at(api_post(server, NULL, "/login-links", NULL), "url"), ":443/turnout/#login=turnout_");
    for (const char *const *host = STRINGS(server->listen, "ops.example.com", "backend"); *host; host++)
        ck_assert_int_eq(with(server, "POST", "/tokens", STRINGS(cookie, origin, textf("Host: %s", *host))).status,
                         201);
    assert_refused(
        with(server, "POST", "/tokens", STRINGS(cookie, "Origin: http://ops.example.com", "Host: ops.example.com")),
        403, "forbidden");
    assert_refused(with(server, "GET", "/me", STRINGS(cookie, "Host: other.example")), 403, "forbidden");

    session = sign_in(server, server->token, server->url);
    assert_contains(session.headers, "; Path=/;");
    ck_assert_ptr_null(strstr(session.headers, "Secure"));
}
END_TEST

void add_tests(Suite *suite)
{
    TCase *sessions = add_case(suite, "sessions");

    tcase_add_test(sessions, a_link_opens_one_session_which_dies_with_its_token);
    tcase_add_test(sessions, no_other_site_can_use_the_cookie);
    tcase_add_test(sessions, behind_a_proxy_the_public_url_decides);
}
