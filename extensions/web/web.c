/* Serves the web console's files, which are built into the binary. The console itself uses only the public API. */
#include "engine/base/embedded.h"
#include "engine/base/text.h"
#include "engine/extension.h"
#include "extensions/http/http.h"

extern const struct embedded_file console_files[];

/* The page can run commands. So it loads nothing from elsewhere, runs no inline code, turns no string into
 * markup, and cannot be framed. */
static const char content_security_policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

static const char *const security_headers[] = {
    "Content-Security-Policy",
    content_security_policy,
    "X-Frame-Options",
    "DENY",
    "Cross-Origin-Resource-Policy",
    "same-origin",
    "Referrer-Policy",
    "same-origin",
    NULL,
};

static const char *content_type_of(const char *name)
{
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };

    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (text_equal(strrchr(name, '.'), types[i][0]))
            return types[i][1];
    return "application/octet-stream";
}

static bool find_page(void *arg, const char *path, const char *root, struct http_page *page)
{
    const char *name = text_equal(path, "/") ? "index.html" : path + 1;
    const struct embedded_file *file = console_files;

    (void)arg, (void)root;
    while (file->name && !text_equal(file->name, name))
        file++;
    if (!file->name)
        return false;
    page->content_type = content_type_of(name);
    page->headers = security_headers;
    buffer_add(&page->body, file->bytes, file->length);
    return true;
}

/* There is nothing to configure, but a NULL state would mean failure. */
static void *configure(struct extension *extension, const struct config_node *section, struct error *err)
{
    (void)extension, (void)section, (void)err;
    return NEW(char);
}

static void start(struct extension *extension)
{
    http_add_pages(extension, find_page, NULL);
    extension_done(extension, NULL);
}

const struct extension_def web_extension = {
    .name = "web", .always = true, .configure = configure, .start = start, .free = free};
