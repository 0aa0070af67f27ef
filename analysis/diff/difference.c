#include "analysis/diff/difference.h"

#include <inttypes.h>

#include "base/numbers.h"

enum { LIMIT = 8 };

// A trait, kept past its visit.
struct kept {
    enum aspect aspect;
    uint64_t hash;
    struct text path, shown;
    const cJSON *value;
    struct payload payload;
};

struct side {
    struct call call;
    struct traits traits;
    VECTOR(struct kept) kept;
};

const char *aspect_name(enum aspect aspect)
{
    static const char *const names[] = {"call",     "argument",   "upload", "result",
                                        "readback", "parameters", "code"};
    return names[aspect];
}

static void add_path(struct text *text, const struct argument_path *path)
{
    if (!path)
        return;
    add_path(text, path->outer);
    text_add(text, "%s", path->outer ? "." : "");
    if (path->name)
        text_add(text, "%s", path->name);
    else
        text_add(text, "%zu", path->index);
}

static void add_value(struct text *text, struct trace *trace, const struct trait *trait)
{
    struct call creator;
    if (!trace_call(trace, trait->name.created, &creator)) {
        if (trait->parameter)
            parameter_format(text, trait->parameter);
        else
            value_format(text, trait->value, LIMIT);
        return;
    }
    creator = trace_outermost(trace, &creator);
    if (trait->name.offset)
        text_add(text, "%" PRIu64 " bytes into ", trait->name.offset);
    text_add(text, "the result of call %" PRId64 " (%s", creator.id, creator.api->name);
    const struct frame *location = trace_location(trace, &creator);
    if (location)
        text_add(text, " at %s:%d", path_base(location->path), location->line);
    text_add(text, ")");
}

static void keep(const struct trait *trait, void *context)
{
    struct side *side = context;
    struct kept kept = {.aspect = trait->aspect, .hash = trait->name.hash, .value = trait->value};
    add_path(&kept.path, trait->path);
    if (trait->value || trait->parameter)
        add_value(&kept.shown, side->traits.own.trace, trait);
    if (trait->payload)
        kept.payload = *trait->payload;
    PUSH(&side->kept, kept);
}

static void gather(struct side *side)
{
    traits_visit(&side->traits, &side->call);
    call_list nested = trace_nested(side->traits.own.trace, &side->call);
    EACH (inner, &nested)
        traits_visit(&side->traits, inner);
    free(nested.items);
}

static const struct kept *next_of(const struct side *side, enum aspect aspect, size_t *position)
{
    while (*position < side->kept.count && side->kept.items[*position].aspect != aspect)
        ++*position;
    return *position < side->kept.count ? &side->kept.items[(*position)++] : NULL;
}

// Either result may be NULL, where one call has more of that aspect than the other.
static bool find_unequal(const struct side sides[2], enum aspect aspect, const struct kept *pair[2])
{
    size_t positions[2] = {0};
    do {
        for (int i = 0; i < 2; i++)
            pair[i] = next_of(&sides[i], aspect, &positions[i]);
    } while (pair[0] && pair[1] && pair[0]->hash == pair[1]->hash);
    return pair[0] || pair[1];
}

static size_t first_unequal_byte(struct side sides[2], uint64_t *chunks[2], size_t size)
{
    for (size_t i = 0; i * sizeof(uint64_t) < size; i++) {
        uint64_t a = chunks[0][i];
        uint64_t b = chunks[1][i];
        uint64_t names[] = {a, b};
        for (int k = 0; k < 2 && a != b; k++)
            naming_rename_words(sides[k].traits.naming, &sides[k].call, &names[k], sizeof *names);
        if (names[0] != names[1])
            return i * sizeof(uint64_t) + (size_t)__builtin_ctzll(a ^ b) / 8;
    }
    return size;
}

static void add_first_byte(struct text *message, struct side sides[2], const struct kept *pair[2])
{
    uint64_t *chunks[] = {allocate(CHUNK_SIZE), allocate(CHUNK_SIZE)};
    size_t size = CHUNK_SIZE;
    for (uint64_t offset = 0; size == CHUNK_SIZE; offset += CHUNK_SIZE) {
        for (int i = 0; i < 2; i++)
            size = trace_read_payload(sides[i].traits.own.trace, &pair[i]->payload, offset,
                                      chunks[i], size);
        size_t byte = first_unequal_byte(sides, chunks, size);
        if (byte < size) {
            text_add(message, ", first at byte %" PRIu64 ": 0x%02x in A, 0x%02x in B",
                     offset + byte, ((unsigned char *)chunks[0])[byte],
                     ((unsigned char *)chunks[1])[byte]);
            break;
        }
    }
    free(chunks[0]);
    free(chunks[1]);
}

static void describe_data(struct difference *difference, struct side sides[2],
                          const struct kept *pair[2])
{
    struct text *message = &difference->message;
    const char *what = difference->aspect == ASPECT_UPLOAD ? "given to the GPU" : "read back";
    if (!pair[0] || !pair[1]) {
        text_add(message, "Only %s holds data that was %s here.", pair[0] ? "A" : "B", what);
        return;
    }
    text_add(message, "The %" PRIu64 " bytes that were %s differ", pair[0]->payload.size, what);
    if (difference->aspect == ASPECT_UPLOAD)
        add_first_byte(message, sides, pair);
    text_add(message, ".");
}

static void describe_parameter(struct text *message, struct side sides[2],
                               const struct kept *pair[2])
{
    size_t sizes[2];
    uint64_t *words[] = {value_words(pair[0]->value, &sizes[0]),
                         value_words(pair[1]->value, &sizes[1])};
    size_t size = smaller(sizes[0], sizes[1]);
    size_t word = first_unequal_byte(sides, words, size) / sizeof(uint64_t);
    text_add(message, "%s", pair[0]->path.data);
    if (size > sizeof(uint64_t))
        text_add(message, ", at byte %zu,", word * sizeof(uint64_t));
    text_add(message, " is 0x%" PRIx64 " in A, and 0x%" PRIx64 " in B.", words[0][word],
             words[1][word]);
    free(words[0]);
    free(words[1]);
}

static const char *result_of(const struct call *call)
{
    return !call->returned ? "none (it never returned)"
           : call->code    ? api_result_name(call->api->domain, call->code)
                           : "success";
}

static void describe(struct difference *difference, struct side sides[2],
                     const struct kept *pair[2])
{
    struct text *message = &difference->message;
    const struct call *a = &sides[0].call;
    const struct call *b = &sides[1].call;
    if (difference->aspect == ASPECT_CALL && api_is(a->api, b->api->name)) {
        text_add(message, "The kernels differ.");
    } else if (difference->aspect == ASPECT_CALL) {
        text_add(message, "A calls %s, and B calls %s.", a->api->name, b->api->name);
    } else if (difference->aspect == ASPECT_RESULT) {
        text_add(message, "The result is %s in A, and %s in B.", result_of(a), result_of(b));
    } else if (difference->aspect == ASPECT_UPLOAD || difference->aspect == ASPECT_READBACK) {
        describe_data(difference, sides, pair);
    } else if (difference->aspect == ASPECT_PARAMETERS && pair[0] && pair[1]) {
        describe_parameter(message, sides, pair);
    } else {
        text_add(&difference->argument, "%s", text_string(&pair[pair[0] ? 0 : 1]->path));
        text_add(message, "%s is %s in A, and %s in B.", difference->argument.data,
                 pair[0] ? text_string(&pair[0]->shown) : "absent",
                 pair[1] ? text_string(&pair[1]->shown) : "absent");
    }
}

struct difference difference_describe(const struct run runs[2], const struct alignment *alignment,
                                      struct call_pair pair, enum aspect first_aspect)
{
    struct difference difference = {.aspect = first_aspect};
    struct side sides[2] = {0};
    for (int i = 0; i < 2; i++) {
        if (trace_call(runs[i].trace, pair.calls[i], &sides[i].call))
            continue;
        text_add(&difference.message, "Only %s makes this call.", i ? "A" : "B");
        return difference;
    }
    for (int i = 0; i < 2; i++) {
        sides[i].traits =
            (struct traits){runs[i], runs[!i], naming_begin(runs[i].trace, alignment->grouping),
                            keep, .context = &sides[i]};
        gather(&sides[i]);
    }
    const struct kept *unequal[2];
    while (difference.aspect < ASPECT_CODE && !find_unequal(sides, difference.aspect, unequal))
        difference.aspect++;
    if (difference.aspect < ASPECT_CODE) {
        describe(&difference, sides, unequal);
    } else {
        // Only a pass over the whole run knows which words of the data are host pointers.
        difference.aspect = first_aspect > ASPECT_UPLOAD ? first_aspect : ASPECT_UPLOAD;
        text_add(&difference.message, "The data differs in what may be host pointers.");
    }
    for (int i = 0; i < 2; i++) {
        EACH (kept, &sides[i].kept) {
            text_free(&kept->path);
            text_free(&kept->shown);
        }
        free(sides[i].kept.items);
        traits_end(&sides[i].traits);
    }
    return difference;
}

void difference_free(struct difference *difference)
{
    text_free(&difference->argument);
    text_free(&difference->message);
}
