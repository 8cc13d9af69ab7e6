/* Makes untrusted text safe to put before a person. Every function appends valid UTF-8. */
#pragma once

#include "engine/base/buffer.h"

/* Control, bidirectional, zero-width and other characters that do not show as themselves. */
bool display_is_hidden(uint32_t code_point);

/* For text that a person must see exactly, such as a command: hidden characters become <U+202E>.
 * Line feeds and tabs stay. */
void display_add_visible(struct buffer *out, const char *bytes, size_t length);
/* The same on one line: line feeds and tabs become \n and \t. */
void display_add_line(struct buffer *out, const char *bytes, size_t length);
/* For a command's output: what a terminal would leave on the screen. Escape sequences vanish, and
 * text after a carriage return replaces the line. */
void display_add_plain(struct buffer *out, const char *bytes, size_t length);

/* A CommonMark code span or fenced block that nothing in the text can close. A span shows hidden
 * characters; a block takes text that went through one of the functions above. */
void markdown_add_code_span(struct buffer *out, const char *text);
void markdown_add_code_block(struct buffer *out, const char *language, const char *text);
