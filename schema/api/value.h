// Arguments as a trace holds them: JSON, keyed by the names in NVIDIA's headers.
//
// Addresses and handles are "0x…", enums are their names, bytes are hex, and an integer beyond 2^53
// is a decimal string. A pointer stands for its target: null if it was null, "?" if it was not
// read.
#pragma once

#include <cJSON.h>

#include "base/text.h"
#include "schema/api/native.h"

struct transfer;

#define VALUE_UNREAD "?"

cJSON *value_from_unsigned(uint64_t number);
cJSON *value_from_signed(int64_t number);
cJSON *value_from_real(double number); // a string if JSON has no such number
cJSON *value_from_address(uint64_t address);
cJSON *value_from_bytes(const void *bytes, size_t size);
cJSON *value_from_text(const char *text); // invalid UTF-8 is replaced; NULL gives null
cJSON *value_from_scalar(const struct api_type *type, uint64_t value);

// Adds a member whose name outlives the object.
void value_add(cJSON *object, const char *name, cJSON *value);

// Adds an empty object to a list, which owns it.
cJSON *value_append_object(cJSON *list);

// Like cJSON_Parse, but large integers print again exactly as they were written.
cJSON *value_parse(const char *json);

// Reads a number, an address, or an enumerator of `type`, which may be NULL.
bool value_scalar(const cJSON *value, const struct api_type *type, uint64_t *result);

double value_real(const cJSON *value);

// Bytes written as hex. value_read_bytes() fills what the value lacks with zeros.
size_t value_byte_count(const cJSON *value);
void value_read_bytes(const cJSON *value, void *bytes, size_t size);

// The same bytes as words, followed by a word's length of zeros. The caller frees them.
uint64_t *value_words(const cJSON *value, size_t *byte_count);

bool value_is_unread(const cJSON *value);

// These take a path such as "pCopy.dstHeight" or "attrs.0.id", and give NULL, 0 or "" if it is
// absent.
cJSON *value_at(const cJSON *value, const char *path);
uint64_t value_number_at(const cJSON *value, const char *path);
const char *value_text_at(const cJSON *value, const char *path);

// The object or array that holds what a path leads to.
cJSON *value_parent(const cJSON *value, const char *path);

// Takes over the replacement. The path must lead to a value.
void value_replace(cJSON *value, const char *path, cJSON *replacement);

// The type at a path among a call's arguments, past any pointers, or NULL.
const struct api_type *value_type_at(const struct api *api, const char *path);

void roles_from_value(struct roles *roles, const struct api *api, const cJSON *arguments);

// Returns false unless the call is a copy or a memset.
bool transfer_from_value(struct transfer *transfer, const struct api *api, const cJSON *arguments);

// The same for the copies that were really made: NCCL's own too, and no collective's upload.
bool transfer_as_made(struct transfer *transfer, const struct api *api, const cJSON *arguments);

// An address or a handle among a call's arguments.
struct reference {
    enum object_kind handle; // OBJECT_NONE for an address
    uint64_t value;
    unsigned direction; // FIELD_IN, FIELD_OUT or both
    const char *name;
};

typedef void reference_visitor(const struct reference *reference, void *context);
void value_each_reference(const struct api *api, const cJSON *arguments, reference_visitor *visit,
                          void *context);

// Writes a value as dump shows it. Strings and arrays are cut after `limit` items, unless it is 0.
void value_format(struct text *text, const cJSON *value, size_t limit);
void value_format_members(struct text *text, const cJSON *object, size_t limit);
