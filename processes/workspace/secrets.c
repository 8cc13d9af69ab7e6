#include "processes/workspace/secrets.h"

#include "engine/base/file.h"
#include "engine/base/redact.h"
#include "processes/command/format/mask.h"
#include "processes/workspace/path.h"
#include "processes/workspace/sandbox.h"

#include <sys/stat.h>

enum { SECRET_MAX_BYTES = 64 * KIB, MASKED_LINE_MIN_BYTES = 8 };

/* Turnout decrypts nothing, and passing such text on would send ciphertext where a key belongs. */
static const char *const encrypted_prefixes[] = {
    "ENC[",
    "enc:",
    "encrypted:",
    "vault:v",
    "$ANSIBLE_VAULT;",
    "age-encryption.org/",
    "-----BEGIN AGE ENCRYPTED FILE",
    "-----BEGIN PGP MESSAGE",
    "Salted__",
    "U2FsdGVkX1",
};

static json_t *read_source(const struct config_node *node, const char *config_path, struct error *err)
{
    const char *file = NULL;
    const char *variable = NULL;

    if (!variable_name_is_valid(node->key)) {
        config_fail(node, err, "the secret '%s' needs a variable's name: letters, digits and '_'", node->key);
        return NULL;
    }
    if (node->kind == CONFIG_MAP &&
        (!config_map(node, STRINGS("file", "env"), err) || !config_text(config_get(node, "file"), &file, err) ||
         !config_text(config_get(node, "env"), &variable, err)))
        return NULL;
    if (text_is_blank(file) == text_is_blank(variable)) {
        config_fail(node, err, "the secret %s needs either {file: PATH} or {env: NAME}, and never the value itself",
                    node->key);
        return NULL;
    }

    AUTO_FREE char *path = text_is_blank(file) ? NULL : path_canonical(file, config_path);
    return json_pack("{so so}", "file", json_text(path), "env", json_text(path ? NULL : variable));
}

bool secrets_read(const struct config_node *map, const char *config_path, json_t **out, struct error *err)
{
    *out = json_object();
    if (!config_map(map, NULL, err))
        return false;
    for (size_t i = 0; i < config_count(map); i++) {
        json_t *source = read_source(map->items[i], config_path, err);

        if (!source)
            return false;
        json_put(*out, map->items[i]->key, source);
    }
    return true;
}

static bool fetch(const json_t *source, struct buffer *value, struct error *err)
{
    const char *path = json_get_text(source, "file");
    const char *variable = json_get_text(source, "env");
    struct stat status;

    if (!path) {
        const char *text = getenv(variable);

        buffer_add_text(value, text ? text : "");
        return text || error_set(err, ERROR_CONFIG, "the server's environment has no %s", variable);
    }
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(err, ERROR_CONFIG, "%s is not an ordinary file", path);
    if (!file_read(path, SECRET_MAX_BYTES, value, err))
        return false;
    /* The line end that an editor or `echo` adds is not part of the value. */
    if (value->length > 0 && value->data[value->length - 1] == '\n')
        buffer_set_length(value, value->length - (text_ends_with(value->data, "\r\n") ? 2 : 1));
    return true;
}

static json_t *load(const json_t *source, struct error *err)
{
    AUTO_BUFFER value = {0};
    const char *fault = NULL;

    if (!fetch(source, &value, err))
        return NULL;

    const char *text = buffer_text(&value);
    if (!utf8_is_clean(text, value.length))
        fault = "it is not text; if it is encrypted, decrypt it first, and if it is binary, encode it";
    else if (text_is_blank(text))
        fault = "it is empty";
    for (size_t i = 0; i < COUNT_OF(encrypted_prefixes); i++)
        if (strncasecmp(text + strspn(text, " \t\r\n"), encrypted_prefixes[i], strlen(encrypted_prefixes[i])) == 0)
            fault = "it is in an encrypted form that Turnout cannot read; decrypt it before the server starts";
    if (!fault)
        return json_text(text);
    error_set(err, ERROR_CONFIG, "%s", fault);
    return NULL;
}

json_t *secrets_load(const struct workspace *workspace, struct error *err)
{
    AUTO_JSON *values = json_object();
    const char *name = NULL;
    const json_t *source = NULL;
    bool complete = true;

    /* It goes on after a fault, so that the log learns to hide the others. */
    json_object_foreach (workspace->secrets, name, source) {
        struct error cause = {0};
        json_t *value = load(source, &cause);

        redact_add_secret(json_string_value(value));
        if (value)
            json_put(values, name, value);
        else if (complete)
            complete =
                error_set(err, ERROR_WORKSPACE_UNAVAILABLE, "the secret %s is not available: %s", name, cause.message);
    }
    return complete ? json_incref(values) : NULL;
}

/* Line by line, since a diff puts a mark before each. A short one among several, such as "}", tells nothing. */
static void add_lines(json_t *lines, const char *secret)
{
    for (const char *line = secret; line && *line; line += strspn(line, "\r\n")) {
        size_t length = strcspn(line, "\r\n");

        if (length >= MASKED_LINE_MIN_BYTES || (line == secret && text_is_blank(line + length)))
            json_push(lines, json_text_n(line, length));
        line += length;
    }
}

static void collect(void *buffer, const char *bytes, size_t length)
{
    buffer_add(buffer, bytes, length);
}

json_t *secrets_mask(const struct workspace *workspace, const char *text)
{
    AUTO_JSON *lines = json_array();
    AUTO_BUFFER masked = {0};
    const char *name = NULL;
    const json_t *source = NULL;

    json_object_foreach (workspace->secrets, name, source) {
        struct error unused = {0};
        AUTO_JSON *value = load(source, &unused);

        add_lines(lines, json_string_value(value));
    }

    AUTO_FREE const char **patterns = sandbox_argv(lines);
    struct mask *mask = mask_new(patterns, collect, &masked);
    mask_feed(mask, text, strlen(text));
    mask_flush(mask);
    mask_free(mask);
    return json_text(buffer_text(&masked));
}
