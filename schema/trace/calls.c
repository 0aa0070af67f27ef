#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "schema/trace/private.h"

#define SELECT_CALLS                                                                               \
    "SELECT id, parent, span, process, thread, api, arguments, stack, kernel, context, code, "     \
    "start, duration FROM call_log "

static void read_call(struct trace *trace, sqlite3_stmt *query, struct call *call)
{
    *call = (struct call){
        .id = sqlite3_column_int64(query, 0),
        .parent = sqlite3_column_int64(query, 1),
        .span = sqlite3_column_int64(query, 2),
        .process = sqlite3_column_int64(query, 3),
        .thread = sqlite3_column_int64(query, 4),
        .api = map_get_pointer(&trace->apis, sqlite3_column_int64(query, 5)),
        .arguments = sqlite3_column_int64(query, 6),
        .stack = sqlite3_column_int64(query, 7),
        .kernel = sqlite3_column_int64(query, 8),
        .context = sqlite3_column_int64(query, 9),
        .returned = sqlite3_column_type(query, 10) != SQLITE_NULL,
        .code = sqlite3_column_int(query, 10),
        .start = sqlite3_column_int64(query, 11),
        .duration = sqlite3_column_int64(query, 12),
    };
    if (!call->api || call->id < 1 || call->id > LARGEST_ID || call->parent < 0 ||
        call->parent >= call->id || call->span < 0 || call->span > LARGEST_ID ||
        !is_a_time(call->start) || !is_a_time(call->duration))
        trace_damaged(trace, "impossible values in call", call->id);
}

bool trace_call(struct trace *trace, int64_t id, struct call *call)
{
    sqlite3_stmt *query =
        database_query(&trace->database, SELECT_CALLS "WHERE id = ?", SQL_VALUES(sql_integer(id)));
    if (!database_next(&trace->database, query))
        return false;
    read_call(trace, query, call);
    database_finish(&trace->database, query);
    return !trace_has_dropped(trace, call);
}

bool api_is_named(const char *patterns, const struct api *api)
{
    char *copy = duplicate(patterns);
    bool found = false;
    for (char *rest = copy; rest && !found;) {
        const char *pattern = strsep(&rest, " ,");
        found = fnmatch(pattern, api->name, 0) == 0 || fnmatch(pattern, api->symbol, 0) == 0;
    }
    free(copy);
    return found;
}

static bool api_passes(const struct call_filter *filter, const struct api *api)
{
    return (!filter->kinds || filter->kinds & KIND_BIT(api->kind)) &&
           (!filter->effects || filter->effects & KIND_BIT(api->effect)) &&
           (!filter->driver || api->domain == DOMAIN_DRIVER) &&
           (!filter->unsupported || api->class == CLASS_UNSUPPORTED) &&
           (!filter->names || api_is_named(filter->names, api));
}

// A build with other tables may have indexed other calls, so the trace is asked, not the tables.
static bool is_indexed(struct trace *trace, int64_t api)
{
    return database_run(&trace->database,
                        "SELECT 1 FROM call_log WHERE landmark AND api = ? LIMIT 1",
                        SQL_VALUES(sql_integer(api)));
}

static void add_api_condition(struct text *sql, struct trace *trace,
                              const struct call_filter *filter)
{
    if (!filter->kinds && !filter->effects && !filter->names && !filter->driver &&
        !filter->unsupported)
        return;
    struct text list = {0};
    bool indexed = !filter->failed;
    struct map_entry entry;
    for (size_t position = 0; map_next(&trace->apis, &position, &entry);) {
        if (!api_passes(filter, (const struct api *)entry.value))
            continue;
        text_add(&list, "%s%" PRId64, list.length ? "," : "", (int64_t)entry.key);
        indexed = indexed && is_indexed(trace, (int64_t)entry.key);
    }
    // SQLite folds a test against an empty list away, and then refuses INDEXED BY. No API has id 0.
    text_add(sql, " AND api IN (%s)%s", list.length ? list.data : "0",
             indexed ? " AND landmark" : "");
    text_free(&list);
}

static void add_kernel_condition(struct text *sql, const id_list *kernels)
{
    text_add(sql, " AND kernel IN (0");
    EACH (kernel, kernels)
        text_add(sql, ",%" PRId64, *kernel);
    text_add(sql, ")");
}

struct cursor *trace_select(struct trace *trace, struct call_filter filter)
{
    struct text sql = {0};
    text_add(&sql, SELECT_CALLS "%s WHERE id BETWEEN ?1 AND ?2 AND %s AND (NOT ?4 OR thread = ?4)",
             filter.failed ? "INDEXED BY call_log_failures" : "",
             filter.process ? "process = ?3" : "NOT ?3");
    if (filter.failed)
        text_add(&sql, " AND code IS NOT 0");
    if (filter.outermost)
        text_add(&sql, " AND parent IS NULL");
    if (filter.kernels)
        text_add(&sql, " AND kernel IN (SELECT id FROM kernels WHERE name GLOB ?5)");
    if (filter.kernel_ids)
        add_kernel_condition(&sql, filter.kernel_ids);
    if (filter.ended_after)
        text_add(&sql, " AND start + duration > ?6");
    add_api_condition(&sql, trace, &filter);
    text_add(&sql, " ORDER BY id %s", filter.backward ? "DESC" : "ASC");

    sqlite3_stmt *query = database_query(
        &trace->database, sql.data,
        SQL_VALUES(sql_integer(filter.first), sql_integer(filter.last ? filter.last : INT64_MAX),
                   sql_integer(filter.process), sql_integer(filter.thread),
                   sql_text(filter.kernels), sql_integer(filter.ended_after)));
    text_free(&sql);
    return cursor_open(trace, query);
}

bool cursor_next(struct cursor *cursor, struct call *call)
{
    for (sqlite3_stmt *query; (query = cursor_step(cursor));) {
        read_call(cursor->trace, query, call);
        if (!trace_has_dropped(cursor->trace, call))
            return true;
    }
    return false;
}

bool trace_find(struct trace *trace, struct call_filter filter, struct call *call)
{
    struct cursor *cursor = trace_select(trace, filter);
    bool found = cursor_next(cursor, call);
    cursor_close(cursor);
    return found;
}

struct call trace_outermost(struct trace *trace, const struct call *call)
{
    struct call outer = *call;
    while (outer.parent) {
        if (!trace_call(trace, outer.parent, &outer))
            trace_damaged(trace, "the parent is missing of call", call->id);
    }
    return outer;
}

int64_t trace_outermost_id(struct trace *trace, int64_t id)
{
    struct call call;
    return trace_call(trace, id, &call) ? trace_outermost(trace, &call).id : id;
}

call_list trace_nested(struct trace *trace, const struct call *call)
{
    call_list nested = {0};
    if (!call->span)
        return nested;
    struct cursor *cursor = trace_select(
        trace, (struct call_filter){
                   .thread = call->thread, .first = call->id + 1, .last = call->id + call->span});
    for (struct call inner; cursor_next(cursor, &inner);)
        PUSH(&nested, inner);
    cursor_close(cursor);
    return nested;
}

const cJSON *trace_arguments(struct trace *trace, const struct call *call)
{
    cJSON *arguments = map_get_pointer(&trace->arguments, call->arguments);
    if (arguments)
        return arguments;
    sqlite3_stmt *query =
        database_query(&trace->database, "SELECT json FROM arguments WHERE id = ?",
                       SQL_VALUES(sql_integer(call->arguments)));
    if (database_next(&trace->database, query)) {
        arguments = value_parse(column_text(query, 0));
        trace->argument_bytes += sqlite3_column_bytes(query, 0);
        database_finish(&trace->database, query);
    } else if (!call->arguments) {
        arguments = cJSON_CreateObject();
    }
    if (!cJSON_IsObject(arguments))
        trace_damaged(trace, "unreadable arguments in call", call->id);
    map_set_pointer(&trace->arguments, call->arguments, arguments);
    PUSH(&trace->parsed, arguments);
    return arguments;
}

void trace_roles(struct trace *trace, const struct call *call, struct roles *roles)
{
    roles_from_value(roles, call->api, trace_arguments(trace, call));
}

uint64_t trace_role(struct trace *trace, const struct call *call, enum role role)
{
    struct roles roles;
    trace_roles(trace, call, &roles);
    return roles.value[role];
}

const char *trace_kernel_name(struct trace *trace, int64_t kernel)
{
    const char *name = kernel ? map_get_pointer(&trace->kernels, kernel) : "";
    if (name)
        return name;
    string_list names = trace_collect_text(
        trace, database_query(&trace->database, "SELECT name FROM kernels WHERE id = ?",
                              SQL_VALUES(sql_integer(kernel))));
    name = names.count ? names.items[0] : "";
    free(names.items);
    map_set(&trace->kernels, kernel, (uintptr_t)name);
    return name;
}

const char *trace_kernel_symbol(struct trace *trace, int64_t kernel)
{
    string_list symbols = trace_collect_text(
        trace, database_query(&trace->database, "SELECT symbol FROM kernels WHERE id = ?",
                              SQL_VALUES(sql_integer(kernel))));
    const char *symbol = symbols.count ? symbols.items[0] : "";
    free(symbols.items);
    return symbol;
}

string_list trace_kernel_symbols(struct trace *trace)
{
    return trace_collect_text(
        trace, database_query(&trace->database, "SELECT symbol FROM kernels", NULL, 0));
}

bool trace_has_kernel(struct trace *trace, const char *pattern)
{
    return database_run(&trace->database, "SELECT 1 FROM kernels WHERE name GLOB ?",
                        SQL_VALUES(sql_text(pattern)));
}

static const struct frame *find_frame(struct trace *trace, int64_t id)
{
    struct frame *kept = map_get_pointer(&trace->frames, id);
    if (kept || !id)
        return kept;
    sqlite3_stmt *query = database_query(
        &trace->database,
        "SELECT function, path, line, module, offset, source FROM frames WHERE id = ?",
        SQL_VALUES(sql_integer(id)));
    if (!database_next(&trace->database, query))
        trace_damaged(trace, "it lacks frame", id);
    struct frame frame = {
        .function = trace_keep_text(trace, column_text(query, 0)),
        .path = trace_keep_text(trace, column_text(query, 1)),
        .line = sqlite3_column_int(query, 2),
        .module = trace_keep_text(trace, column_text(query, 3)),
        .offset = sqlite3_column_int64(query, 4),
        .source = trace_keep_text(trace, column_text(query, 5)),
    };
    database_finish(&trace->database, query);
    kept = trace_keep(trace, &frame, sizeof frame);
    map_set_pointer(&trace->frames, id, kept);
    return kept;
}

const struct frame *trace_location(struct trace *trace, const struct call *call)
{
    return trace_stack_location(trace, call->stack);
}

const struct frame *trace_stack_location(struct trace *trace, int64_t stack)
{
    // The map holds the frame's id plus one, so that a stack with no location is remembered too.
    uint64_t known = map_get(&trace->locations, stack);
    if (!known) {
        known =
            1 + (uint64_t)database_run(&trace->database, "SELECT location FROM stacks WHERE id = ?",
                                       SQL_VALUES(sql_integer(stack)));
        map_set(&trace->locations, stack, known);
    }
    return find_frame(trace, (int64_t)(known - 1));
}

frame_list trace_stack(struct trace *trace, const struct call *call)
{
    frame_list frames = {0};
    sqlite3_stmt *query = database_query(
        &trace->database, "SELECT frame FROM stack_frames WHERE stack = ? ORDER BY depth",
        SQL_VALUES(sql_integer(call->stack)));
    while (database_next(&trace->database, query)) {
        const struct frame *frame = find_frame(trace, sqlite3_column_int64(query, 0));
        if (frame)
            PUSH(&frames, frame);
    }
    return frames;
}

bool trace_fact(struct trace *trace, int64_t call, const char *name, uint64_t *value)
{
    sqlite3_stmt *query =
        database_query(&trace->database, "SELECT value FROM facts WHERE call = ? AND name = ?",
                       SQL_VALUES(sql_integer(call), sql_text(name)));
    *value = 0;
    if (!database_next(&trace->database, query))
        return false;
    *value = sqlite3_column_int64(query, 0);
    database_finish(&trace->database, query);
    return true;
}

static id_list collect_ids(struct trace *trace, sqlite3_stmt *query)
{
    id_list ids = {0};
    while (database_next(&trace->database, query))
        PUSH(&ids, sqlite3_column_int64(query, 0));
    return ids;
}

id_list trace_kernels(struct trace *trace)
{
    return collect_ids(trace, database_query(&trace->database, "SELECT id FROM kernels", NULL, 0));
}

id_list trace_calls_with_fact(struct trace *trace, const char *name, uint64_t value, int64_t first,
                              int64_t last)
{
    return collect_ids(trace, database_query(&trace->database,
                                             "SELECT call FROM facts WHERE name = ? AND value = ? "
                                             "AND call BETWEEN ? AND ? ORDER BY call",
                                             SQL_VALUES(sql_text(name), sql_integer(value),
                                                        sql_integer(first), sql_integer(last))));
}

string_list trace_logs(struct trace *trace, int64_t call)
{
    return trace_collect_text(trace,
                              database_query(&trace->database,
                                             "SELECT message FROM logs WHERE call = ? ORDER BY id",
                                             SQL_VALUES(sql_integer(call))));
}

int64_t trace_next_wait(struct trace *trace, int64_t after)
{
    return database_run(&trace->database, "SELECT min(before) FROM waits WHERE before > ?",
                        SQL_VALUES(sql_integer(after)));
}

bool trace_host_call_ran(struct trace *trace, int64_t host_call, int64_t by)
{
    return database_run(&trace->database,
                        "SELECT 1 FROM waits WHERE before > ?1 AND before <= ?2 AND host_call = ?1",
                        SQL_VALUES(sql_integer(host_call), sql_integer(by)));
}

struct map trace_awaited(struct trace *trace)
{
    struct map awaited = {0};
    sqlite3_stmt *query = database_query(
        &trace->database, "SELECT host_call, before FROM waits ORDER BY before", NULL, 0);
    while (database_next(&trace->database, query))
        map_set(&awaited, sqlite3_column_int64(query, 0), sqlite3_column_int64(query, 1));
    return awaited;
}

id_list trace_waits(struct trace *trace, int64_t before)
{
    return collect_ids(trace, database_query(&trace->database,
                                             "SELECT host_call FROM waits WHERE before = ?",
                                             SQL_VALUES(sql_integer(before))));
}
