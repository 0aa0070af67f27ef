// Unit and seeded property tests of the code that needs neither a GPU nor a trace.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <cuda.h>
#include <string.h>

#include "analysis/model/address_index.h"
#include "base/map.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "replay/worker/encode.h"
#include "schema/api/scanner.h"
#include "schema/api/transfer.h"
#include "tracer/collector/decode.h"
#include "tracer/collector/location.h"
#include "tracer/inject/capture.h"

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return *state ^ *state >> 29;
}

static void test_map_agrees_with_an_array(void **unused)
{
    (void)unused;
    uint64_t state = 1;
    uint64_t model[512] = {0};
    struct map map = {0};
    for (int step = 0; step < 100000; step++) {
        uint64_t key = next_random(&state) % LENGTH(model);
        assert_int_equal(map_get(&map, key << 21), model[key]);
        model[key] = next_random(&state) % 3;
        map_set(&map, key << 21, model[key]);
    }
    map_free(&map, NULL);
}

static bool is_two_integers(const uint64_t *words, size_t count, size_t index)
{
    struct scanner scan = scan_all(words, count * sizeof *words);
    for (size_t i = 0; i <= index; i++)
        assert_true(scanner_next(&scan));
    return scanner_is_two_integers(&scan);
}

static void test_integers_are_told_from_pointers(void **unused)
{
    (void)unused;
    const uint64_t base = 0x7f9500000000;
    const uint64_t inside = base + 0x7f94;
    uint64_t state = 3;
    uint64_t words[64];
    for (size_t at = 0; at < LENGTH(words); at++) {
        for (size_t i = 0; i < LENGTH(words); i++) // a series
            words[i] = inside + (i - at) * 0x200000002;
        assert_true(is_two_integers(words, LENGTH(words), at));
        for (size_t i = 0; i < LENGTH(words); i++) // tokens, some of them masked
            words[i] =
                next_random(&state) % 50000 << 32 | (i % 5 ? next_random(&state) % 50000 : ~99U);
        words[at] = inside;
        assert_true(is_two_integers(words, LENGTH(words), at));
        words[at] = base;
        assert_false(is_two_integers(words, LENGTH(words), at));
        words[at] = inside + 32 * MIB;
        assert_false(is_two_integers(words, LENGTH(words), at));
    }
    // Pointers among small pairs, 64-bit numbers, floats, and pointers to another buffer.
    const uint64_t others[] = {0x300000020, 50000, 0x3f8000003f800000, 0x7f9486000000};
    for (size_t other = 0; other < LENGTH(others); other++) {
        for (size_t i = 0; i < LENGTH(words); i++)
            words[i] = i == 32 ? inside : others[other];
        assert_false(is_two_integers(words, LENGTH(words), 32));
    }
    // Tables of structs that hold a pointer and large integers.
    for (size_t stride = 1; stride <= 8; stride++) {
        for (size_t i = 0; i < LENGTH(words); i++)
            words[i] = i % stride ? 0x900000009000 : inside + 4 * i;
        for (size_t at = 0; at < LENGTH(words); at += stride)
            assert_false(is_two_integers(words, LENGTH(words), at));
    }
    assert_false(is_two_integers((uint64_t[]){inside, 0x900000009000}, 2, 0));
}

static void test_pointers_stay_pointers_while_their_table_is_patched(void **unused)
{
    (void)unused;
    const uint64_t base = 0x7f9500000000;
    uint64_t words[48];
    for (size_t i = 0; i < LENGTH(words); i++)
        words[i] = i % 3 ? 0x300000002 : base + 4;
    size_t patched = 0;
    for (struct scanner scan = scan_between(words, sizeof words, base, base + 4);
         scanner_next(&scan); patched++) {
        assert_false(scanner_is_two_integers(&scan));
        scanner_replace(&scan, 0x7f0300000004);
    }
    assert_int_equal(patched, LENGTH(words) / 3);
}

static void test_ranges_give_the_lowest_overlap(void **unused)
{
    (void)unused;
    struct range items[100];
    struct ranges ranges = {0};
    for (uint64_t i = 0; i < LENGTH(items); i++) {
        items[i] = (struct range){10 * i + 10, 5};
        ranges_add(&ranges, &items[i]);
    }
    assert_ptr_equal(ranges_first(&ranges, 0, UINT64_MAX), &items[0]);
    assert_ptr_equal(ranges_first(&ranges, 514, 300), &items[50]);
    assert_ptr_equal(ranges_first(&ranges, 515, 300), &items[51]);
    assert_null(ranges_first(&ranges, 515, 5));
    for (size_t i = 0; i < LENGTH(items); i++)
        ranges_remove(&ranges, &items[i]);
}

static const struct object *find_by_search(const object_list *objects, int64_t call,
                                           uint64_t address)
{
    const struct object *best = NULL;
    EACH (object, objects) {
        if (object->created < call && object_holds(object, address) &&
            (!best || object_is_live(object, call) >= object_is_live(best, call)))
            best = object;
    }
    return best;
}

static void check_live_objects(const struct address_index *index, int64_t call, uint64_t start,
                               uint64_t size)
{
    object_list found = {0};
    struct map ids = {0};
    address_index_add_live(index, call, start, size, &found);
    EACH (object, &found)
        map_set(&ids, object->id, true);
    EACH (object, &index->objects) {
        bool overlaps =
            size && object->value < start + size && start < object->value + object->size;
        assert_int_equal(map_get(&ids, object->id),
                         overlaps && object->created < call && object_is_live(object, call));
    }
    map_free(&ids, NULL);
    free(found.items);
}

static void test_address_index_agrees_with_a_search(void **unused)
{
    (void)unused;
    uint64_t state = 3;
    for (int64_t count = 0; count < 200; count += 7) {
        struct address_index index = {0};
        for (int64_t id = 1; id <= count; id++) {
            int64_t life = (int64_t)(next_random(&state) % 40);
            PUSH(&index.objects, (struct object){.id = id,
                                                 .value = 10 + next_random(&state) % 100,
                                                 .size = 1 + next_random(&state) % 30,
                                                 .created = id,
                                                 .destroyed = life ? id + life : 0});
        }
        address_index_build(&index);
        for (int question = 0; question < 2000; question++) {
            int64_t call = (int64_t)(next_random(&state) % 260);
            uint64_t address = next_random(&state) % 150;
            assert_ptr_equal(address_index_find(&index, call, address),
                             find_by_search(&index.objects, call, address));
            check_live_objects(&index, call, address, next_random(&state) % 20);
        }
        address_index_free(&index);
    }
}

static void assert_prints(cJSON *value, const char *expected)
{
    char *json = cJSON_PrintUnformatted(value);
    assert_string_equal(json, expected);
    free(json);
    cJSON_Delete(value);
}

static void test_integers_are_never_rounded(void **unused)
{
    (void)unused;
    assert_prints(value_from_unsigned(9007199254740991), "9007199254740991");
    assert_prints(value_parse("[9007199254740991,1000000000000000]"),
                  "[9007199254740991,1000000000000000]");
    assert_prints(value_from_unsigned(9007199254740993), "\"9007199254740993\"");
    assert_prints(value_from_signed(INT64_MIN), "\"-9223372036854775808\"");
}

static void test_text_is_safe_for_a_terminal(void **unused)
{
    (void)unused;
    struct text text = {0};
    text_add_printable(&text, "gr\xc3\xb6\xc3\x9f\x1b[2J\xc2\x9b\xff\n");
    assert_string_equal(text.data, "gr\xc3\xb6\xc3\x9f\\x1b[2J\\xc2\\x9b\\xff\\x0a");
    text_free(&text);
}

static void assert_demangles(const char *symbol, const char *expected)
{
    char *name = demangle(symbol);
    assert_string_equal(name, expected);
    free(name);
}

// The first two are from nvcc 13.0 with -rdc=true.
static void test_a_static_kernel_has_its_plain_name(void **unused)
{
    (void)unused;
    assert_demangles("__nv_static_39__77622601_21_static_kernel_name_cu_main__Z4fillPii",
                     "fill(int*, int)");
    assert_demangles("__nv_static_25__b137db00_8_2_a_k_cu_main__Z2tmIfEvPT_", "tm<float>(float*)");
    assert_demangles("__nv_static_99__short", "__nv_static_99__short");
    assert_demangles("__nv_static_", "__nv_static_");
}

static void test_a_3d_copy_has_its_offsets_and_gaps(void **unused)
{
    (void)unused;
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .srcHost = (void *)1000,
                          .srcDevice = 77,
                          .srcXInBytes = 8,
                          .srcY = 1,
                          .srcZ = 2,
                          .srcPitch = 100,
                          .srcHeight = 5,
                          .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                          .WidthInBytes = 40,
                          .Height = 3,
                          .Depth = 2};
    struct roles roles;
    struct transfer transfer;
    uint64_t run;
    roles_from_native(&roles, api_find("cuMemcpy3D_v2"), (void *[]){&copy}, read_directly);
    assert_true(transfer_describe(&transfer, &roles));
    assert_string_equal(transfer_direction(&transfer), "host to device");
    assert_int_equal(transfer.src.region.address, 2108);
    assert_int_equal(region_span(&transfer.src.region), 740);
    assert_int_equal(region_locate(&transfer.src.region, 165, &run), 2713);
    assert_int_equal(run, 35);
}

static void test_a_launch_is_located_past_its_stub(void **unused)
{
    (void)unused;
    struct stack_frame frames[] = {{1, "cudaLaunchKernel", .is_users = false},
                                   {2, "__device_stub__ZN2ns4fillEPi", .is_users = false},
                                   {3, "ns::fill", .is_users = true},
                                   {4, "main", .is_users = true}};
    assert_int_equal(location_choose(frames, 4), 4);
    frames[2].function = "fill_all"; // the kernel's own frame was optimised away
    assert_int_equal(location_choose(frames, 4), 3);
}

static cJSON *make_value(const struct api_type *type, uint64_t *state, int64_t tag, int count);

static cJSON *make_record(const struct api_type *type, uint64_t *state, int64_t inherited)
{
    enum { COUNT = 3 };
    uint64_t chosen[256] = {0};
    bool fixed[256] = {0};
    for (uint32_t i = 0; i < type->count; i++) {
        const struct api_field *field = &type->fields[i];
        if (field->count_field >= 0) {
            fixed[field->count_field] = true;
            chosen[field->count_field] = COUNT;
        }
        if (field->tag_field >= 0 && !fixed[field->tag_field]) {
            fixed[field->tag_field] = true;
            chosen[field->tag_field] = 1 + next_random(state) % 4;
        }
    }
    cJSON *object = cJSON_CreateObject();
    for (uint32_t i = 0; i < type->count; i++) {
        const struct api_field *field = &type->fields[i];
        int64_t tag = field->tag_field < 0 ? inherited : (int64_t)chosen[field->tag_field];
        const struct api_type *scalar = field->type->element ? field->type->element : field->type;
        if (!field_in_use(field, tag) || field->flags & FIELD_RESERVED ||
            field->offset >= type->common_size)
            continue;
        if (!(field->flags & FIELD_IN) || field->optional)
            value_add(object, field->name,
                      field->type->indirect ? cJSON_CreateNull() : value_from_scalar(scalar, 0));
        else
            value_add(object, field->name,
                      fixed[i]
                          ? value_from_scalar(scalar, chosen[i])
                          : make_value(field->type, state, tag,
                                       field->count_field < 0 ? 0 : COUNT + field->count_bias));
        // The members of some unions start with the union's own tag.
        const struct api_field *selector =
            field->tag_field < 0 ? NULL : &type->fields[field->tag_field];
        cJSON *member = value_at(object, field->name);
        // The bytes of a union may run on past what all releases of CUDA have.
        size_t common = type->common_size - field->offset;
        if (field->type->size > common && value_byte_count(member))
            memset(member->valuestring + 2 * common, '0', 2 * (field->type->size - common));
        if (selector && type->kind == TYPE_UNION && value_at(member, selector->name))
            cJSON_ReplaceItemInObject(member, selector->name,
                                      value_from_scalar(selector->type, tag));
    }
    return object;
}

static cJSON *make_list(const struct api_type *element, uint64_t *state, int64_t tag, int count)
{
    cJSON *list = cJSON_CreateArray();
    while (count-- > 0)
        cJSON_AddItemToArray(list, make_value(element, state, tag, 0));
    return list;
}

static cJSON *make_value(const struct api_type *type, uint64_t *state, int64_t tag, int count)
{
    uint64_t words[256];
    for (size_t i = 0; i < LENGTH(words); i++)
        words[i] = next_random(state) >> next_random(state) % 64;
    cJSON *record = type->fields ? make_record(type, state, tag) : NULL;
    if (record && (record->child || type->kind == TYPE_STRUCT))
        return record;
    cJSON_Delete(record);
    switch (type->kind) {
    case TYPE_FLOAT:
        return cJSON_CreateNumber((double)(words[0] % 4096) / 8);
    case TYPE_BYTES:
    case TYPE_UNION:
        return value_from_bytes(words, type->size);
    case TYPE_EXTRA:
        return value_from_bytes(words, 20);
    case TYPE_PARAMETERS:
        return cJSON_Parse("[\"0011223344556677\", \"8899\"]");
    case TYPE_STRING:
        return value_from_text("a \"name\"");
    case TYPE_CALLBACK:
        return value_from_address(0);
    case TYPE_ARRAY:
        return make_list(type->element, state, tag, (int)(type->size / type->element->size));
    case TYPE_POINTER:
        return count ? make_list(type->element, state, tag, count)
                     : make_value(type->element, state, tag, 0);
    default:
        return value_from_scalar(type, native_load(type, words));
    }
}

static uint64_t same_address(void *unused, uint64_t address)
{
    (void)unused;
    return address;
}

static uint64_t same_handle(void *unused, enum object_kind kind, uint64_t handle)
{
    (void)kind;
    return same_address(unused, handle);
}

static void same_parameter(void *unused, void *bytes, size_t size)
{
    (void)unused;
    (void)bytes;
    (void)size;
}

// What replay encodes, the tracer captures and the collector decodes, is what it started from.
static void check_round_trip(const struct api *api, const struct kernel *kernel, uint64_t *state)
{
    static char segments[CHUNK_SIZE];
    const struct translator same = {
        .address = same_address, .handle = same_handle, .parameter = same_parameter};
    struct encoder encoder = {0};
    cJSON *arguments = make_record(api->parameters, state, 0);
    void *parameters = encode_call(&encoder, &same, api, arguments);
    size_t size =
        capture_segments(segments, sizeof segments, api, parameters, kernel, CAPTURE_SUCCESS);
    char *expected = cJSON_PrintUnformatted(arguments);
    assert_prints(decode_arguments(api, (struct bytes){parameters, api->parameters->size},
                                   (struct bytes){segments, size}),
                  expected);
    free(expected);
    cJSON_Delete(arguments);
    encoder_free(&encoder);
}

static void test_arguments_of_every_call_survive_a_round_trip(void **unused)
{
    (void)unused;
    struct kernel *kernel = allocate(sizeof *kernel + 2 * sizeof(uint32_t));
    kernel->count = 2;
    kernel->sizes[0] = 8;
    kernel->sizes[1] = 2;
    uint64_t state = 2;
    size_t checked = 0;
    for (const struct api *api = api_table; api < api_table + api_count; api++) {
        if (!api->invoke || !api->parameters || api->flags & API_EXCHANGES)
            continue;
        for (int round = 0; round < 20; round++)
            check_round_trip(api, kernel, &state);
        checked++;
    }
    assert_true(checked > 700);
    free(kernel);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_map_agrees_with_an_array),
        cmocka_unit_test(test_integers_are_told_from_pointers),
        cmocka_unit_test(test_pointers_stay_pointers_while_their_table_is_patched),
        cmocka_unit_test(test_ranges_give_the_lowest_overlap),
        cmocka_unit_test(test_address_index_agrees_with_a_search),
        cmocka_unit_test(test_integers_are_never_rounded),
        cmocka_unit_test(test_text_is_safe_for_a_terminal),
        cmocka_unit_test(test_a_static_kernel_has_its_plain_name),
        cmocka_unit_test(test_a_3d_copy_has_its_offsets_and_gaps),
        cmocka_unit_test(test_a_launch_is_located_past_its_stub),
        cmocka_unit_test(test_arguments_of_every_call_survive_a_round_trip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
