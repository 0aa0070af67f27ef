#include "base/numbers.h"
#include "schema/trace/private.h"

static unsigned read_list(const char *json, uint64_t *numbers)
{
    cJSON *list = value_parse(json);
    unsigned count = 0;
    const cJSON *item;
    cJSON_ArrayForEach (item, list) {
        if (count < MOST_DIMENSIONS)
            numbers[count++] = value_number_at(item, "");
    }
    cJSON_Delete(list);
    return count;
}

bool trace_block(struct trace *trace, int64_t id, struct block *block)
{
    if (trace->version < FIRST_VERSION_WITH_BLOCKS)
        return false;
    sqlite3_stmt *query = database_query(
        &trace->database,
        "SELECT process, allocation, address, size, device, stream, made_after, made_at, "
        "freed_after, freed_at, type, shape, strides FROM block_log WHERE id = ?",
        SQL_VALUES(sql_integer(id)));
    if (!database_next(&trace->database, query))
        return false;
    *block = (struct block){
        .id = id,
        .process = sqlite3_column_int64(query, 0),
        .allocation = sqlite3_column_int64(query, 1),
        .address = sqlite3_column_int64(query, 2),
        .size = sqlite3_column_int64(query, 3),
        .device = sqlite3_column_int(query, 4),
        .stream = sqlite3_column_int64(query, 5),
        .made_after = sqlite3_column_int64(query, 6),
        .made_at = sqlite3_column_int64(query, 7),
        .freed_after = sqlite3_column_int64(query, 8),
        .freed_at = sqlite3_column_int64(query, 9),
        .type = element_type_find(column_text(query, 10)),
    };
    block->shape.rank = read_list(column_text(query, 11), block->shape.sizes);
    shape_pack(&block->shape, false);
    read_list(column_text(query, 12), block->shape.strides);
    database_finish(&trace->database, query);
    if (block->type && product(shape_span(&block->shape), block->type->size) != block->size)
        trace_damaged(trace, "impossible values in block", id);
    return true;
}

object_list trace_blocks(struct trace *trace, int64_t process)
{
    object_list blocks = {0};
    if (trace->version < FIRST_VERSION_WITH_BLOCKS)
        return blocks;
    sqlite3_stmt *query =
        database_query(&trace->database,
                       "SELECT id, address, size, made_after, freed_after FROM block_log "
                       "WHERE process = ? AND size > 0 AND made_after BETWEEN 0 AND ? ORDER BY id",
                       SQL_VALUES(sql_integer(process), sql_integer(LARGEST_ID)));
    while (database_next(&trace->database, query))
        PUSH(&blocks, (struct object){.id = sqlite3_column_int64(query, 0),
                                      .process = process,
                                      .value = sqlite3_column_int64(query, 1),
                                      .size = sqlite3_column_int64(query, 2),
                                      .created = sqlite3_column_int64(query, 3),
                                      .destroyed = sqlite3_column_int64(query, 4)});
    return blocks;
}

block_list trace_live_blocks(struct trace *trace, int64_t process, int64_t before,
                             struct map *divided)
{
    block_list blocks = {0};
    if (trace->version < FIRST_VERSION_WITH_BLOCKS)
        return blocks;
    sqlite3_stmt *query = database_query(
        &trace->database, "SELECT DISTINCT allocation FROM block_log WHERE process = ?",
        SQL_VALUES(sql_integer(process)));
    while (database_next(&trace->database, query))
        map_set(divided, sqlite3_column_int64(query, 0), true);
    query = database_query(&trace->database,
                           "SELECT id, allocation, address, size FROM block_log WHERE process = ?1 "
                           "AND made_after < ?2 AND coalesce(freed_after, ?2) >= ?2 "
                           "ORDER BY address",
                           SQL_VALUES(sql_integer(process), sql_integer(before)));
    while (database_next(&trace->database, query))
        PUSH(&blocks, (struct block){.id = sqlite3_column_int64(query, 0),
                                     .process = process,
                                     .allocation = sqlite3_column_int64(query, 1),
                                     .address = sqlite3_column_int64(query, 2),
                                     .size = sqlite3_column_int64(query, 3)});
    return blocks;
}

struct operation trace_operation(struct trace *trace, const struct call *call)
{
    struct operation operation = {.name = ""};
    if (trace->version < FIRST_VERSION_WITH_BLOCKS)
        return operation;
    const struct operation *kept = map_get_pointer(&trace->operations, call->stack);
    if (kept)
        return *kept;
    sqlite3_stmt *query =
        database_query(&trace->database, "SELECT name, backward FROM operators WHERE stack = ?",
                       SQL_VALUES(sql_integer(call->stack)));
    while (database_next(&trace->database, query))
        operation = (struct operation){.name = trace_keep_text(trace, column_text(query, 0)),
                                       .backward = sqlite3_column_int(query, 1)};
    map_set_pointer(&trace->operations, call->stack,
                    trace_keep(trace, &operation, sizeof operation));
    return operation;
}
