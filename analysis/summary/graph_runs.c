#include "analysis/summary/graph_runs.h"

#include "analysis/model/work.h"
#include "base/numbers.h"

// The runs of one kernel that one node brings. A child graph has an entry for each of its kernels.
struct entry {
    uint64_t node;  // or 0 if its handle is not known, as for a captured one
    int64_t kernel; // or 0 for work that cannot be counted
    uint64_t count; // or 0 for a node that runs no kernel
    bool is_disabled;
};

// What a graph or an executable holds.
struct contents {
    VECTOR(struct entry) entries;
    struct map kernels; // all that it has ever held
    bool is_doubtful;   // an edit may have removed any of the entries
    uint64_t launches;  // that are not yet in the totals
};

struct process_graphs {
    struct map graphs, executables; // by handle
    struct map owners;              // a node to the handle of its graph
    struct map kernels;             // all that any graph has held
};

static void free_contents(void *pointer)
{
    struct contents *contents = pointer;
    free(contents->entries.items);
    map_free(&contents->kernels, NULL);
    free(contents);
}

static struct contents *contents_of(struct map *all, uint64_t handle)
{
    struct contents *contents = map_get_pointer(all, handle);
    if (!contents) {
        contents = allocate(sizeof *contents);
        contents->is_doubtful = true; // no call made it
        map_set_pointer(all, handle, contents);
    }
    return contents;
}

// Adds an executable's launches to the totals, before it changes.
static void settle(struct graph_runs *runs, struct contents *contents)
{
    if (!contents->launches)
        return;
    bool is_incomplete = contents->is_doubtful;
    EACH (entry, &contents->entries) {
        if (!entry->count || entry->is_disabled || contents->is_doubtful)
            continue;
        is_incomplete |= !entry->kernel;
        if (entry->kernel)
            map_set(&runs->runs, entry->kernel,
                    sum(map_get(&runs->runs, entry->kernel),
                        product(entry->count, contents->launches)));
    }
    runs->incomplete += is_incomplete ? contents->launches : 0;
    contents->launches = 0;
}

// Handles are reused, so the call that makes a graph or an executable empties it.
static struct contents *begin(struct graph_runs *runs, struct map *all, uint64_t handle)
{
    struct contents *contents = contents_of(all, handle);
    settle(runs, contents);
    contents->entries.count = 0;
    map_free(&contents->kernels, NULL);
    contents->is_doubtful = false;
    return contents;
}

static void add_entry(struct contents *contents, struct entry entry)
{
    PUSH(&contents->entries, entry);
    map_set(&contents->kernels, entry.kernel, true);
}

// An executable is edited through the nodes of the graph that it was made from.
static void add_nodes(struct contents *contents, const struct contents *source)
{
    EACH (entry, &source->entries)
        add_entry(contents, *entry);
    contents->is_doubtful |= source->is_doubtful;
}

// With one entry for each kernel, so that graphs of graphs do not multiply.
static void add_as_one_node(struct contents *contents, const struct contents *source, uint64_t node)
{
    struct map counts = {0};
    EACH (entry, &source->entries) {
        if (entry->count && !entry->is_disabled)
            map_set(&counts, entry->kernel, sum(map_get(&counts, entry->kernel), entry->count));
    }
    struct map_entry each;
    for (size_t position = 0; map_next(&counts, &position, &each);)
        add_entry(contents,
                  (struct entry){.node = node, .kernel = (int64_t)each.key, .count = each.value});
    map_free(&counts, NULL);
    contents->is_doubtful |= source->is_doubtful;
}

static struct entry *find_node(const struct contents *contents, uint64_t node)
{
    EACH (entry, &contents->entries) {
        if (entry->node == node)
            return entry;
    }
    return NULL;
}

static void remove_node(struct contents *contents, uint64_t node)
{
    size_t kept = 0;
    EACH (entry, &contents->entries) {
        if (entry->node != node)
            contents->entries.items[kept++] = *entry;
    }
    contents->entries.count = kept;
}

// A call that concerns graphs, with what it names.
struct edit {
    struct process_graphs *process;
    const struct call *call;
    const cJSON *arguments;
    struct roles roles;
    uint64_t node;
};

static bool names_kernel(const struct edit *edit)
{
    return edit->roles.path[ROLE_FUNCTION] != NULL;
}

static const struct contents *named_graph(const struct edit *edit)
{
    return contents_of(&edit->process->graphs, edit->roles.value[ROLE_GRAPH]);
}

static void add_node(const struct edit *edit, struct contents *contents)
{
    bool runs_kernels = names_kernel(edit) || value_at(edit->arguments, "nodeParams.conditional");
    add_entry(
        contents,
        (struct entry){.node = edit->node, .kernel = edit->call->kernel, .count = runs_kernels});
    if (edit->roles.value[ROLE_GRAPH])
        add_as_one_node(contents, named_graph(edit), edit->node);
}

// Returns false if what the node held is not known.
static bool change_node(const struct edit *edit, struct contents *contents)
{
    struct entry *entry = find_node(contents, edit->node);
    if (entry && names_kernel(edit)) {
        entry->kernel = edit->call->kernel;
        map_set(&contents->kernels, entry->kernel, true);
    } else if (entry) {
        remove_node(contents, edit->node);
        add_node(edit, contents);
    }
    return entry != NULL;
}

// The node of an edit may be of any of them.
static void doubt_graphs(struct process_graphs *process)
{
    struct map_entry each;
    for (size_t position = 0; map_next(&process->graphs, &position, &each);)
        ((struct contents *)each.value)->is_doubtful = true;
}

// Programs mostly edit a captured node to give its kernel new parameters. So a kernel that was
// there before is taken to be the node's own.
static bool keeps_kernel(const struct edit *edit, const struct map *kernels)
{
    return edit->call->kernel && map_get(kernels, edit->call->kernel);
}

static void edit_executable(struct graph_runs *runs, const struct edit *edit)
{
    struct contents *contents =
        contents_of(&edit->process->executables, edit->roles.value[ROLE_EXECUTABLE]);
    if (value_at(edit->arguments, "isEnabled")) {
        settle(runs, contents);
        struct entry *entry = find_node(contents, edit->node);
        bool is_disabled = !value_number_at(edit->arguments, "isEnabled");
        if (entry)
            entry->is_disabled = is_disabled;
        else if (is_disabled)
            contents->is_doubtful = true;
    } else if (names_kernel(edit) || edit->roles.value[ROLE_GRAPH]) {
        settle(runs, contents);
        if (!change_node(edit, contents) && !keeps_kernel(edit, &contents->kernels))
            contents->is_doubtful = true;
    }
}

static void edit_graph(const struct edit *edit)
{
    struct process_graphs *process = edit->process;
    uint64_t owner = map_get(&process->owners, edit->node);
    if (api_destroyed_kind(edit->call->api) == OBJECT_NODE) {
        if (owner)
            remove_node(contents_of(&process->graphs, owner), edit->node);
        else
            doubt_graphs(process);
        map_remove(&process->owners, edit->node);
    } else if (names_kernel(edit)) {
        bool is_placed = owner && change_node(edit, contents_of(&process->graphs, owner));
        if (!is_placed && !keeps_kernel(edit, &process->kernels))
            doubt_graphs(process);
    }
}

// The nodes of an executable keep their handles, which those of the new graph do not tell.
static void update_executable(struct graph_runs *runs, const struct edit *edit)
{
    struct map *all = &edit->process->executables;
    uint64_t handle = edit->roles.value[ROLE_EXECUTABLE];
    bool has_disabled = false;
    EACH (entry, &contents_of(all, handle)->entries)
        has_disabled |= entry->is_disabled;
    struct contents *contents = begin(runs, all, handle);
    add_nodes(contents, named_graph(edit));
    contents->is_doubtful |= has_disabled;
}

static void forget_graph(struct process_graphs *process, uint64_t graph)
{
    struct contents *contents = map_get_pointer(&process->graphs, graph);
    if (!contents)
        return;
    EACH (entry, &contents->entries)
        map_remove(&process->owners, entry->node);
    map_remove(&process->graphs, graph);
    free_contents(contents);
}

static void extend_graph(struct graph_runs *runs, const struct edit *edit)
{
    struct process_graphs *process = edit->process;
    uint64_t graph = edit->roles.value[ROLE_BUILT_GRAPH];
    // One that no call made is the child inside another.
    if (!map_get(&process->graphs, graph))
        doubt_graphs(process);
    add_node(edit, contents_of(&process->graphs, graph));
    map_set(&process->owners, edit->node, graph);
    const cJSON *bodies = value_at(edit->arguments, "nodeParams.conditional.phGraph_out");
    for (const cJSON *body = bodies ? bodies->child : NULL; body; body = body->next) {
        if (value_scalar(body, NULL, &graph))
            begin(runs, &process->graphs, graph);
    }
}

static void take_edit(struct graph_runs *runs, const struct edit *edit)
{
    struct process_graphs *process = edit->process;
    const struct api *api = edit->call->api;
    const uint64_t *role = edit->roles.value;
    uint64_t made = value_number_at(edit->arguments, "phGraph");
    if (api->effect == EFFECT_CLONE_GRAPH) {
        add_as_one_node(begin(runs, &process->graphs, role[ROLE_BUILT_GRAPH]), named_graph(edit),
                        0);
    } else if (api->effect == EFFECT_EXTEND_GRAPH && edit->node) {
        extend_graph(runs, edit);
    } else if (api->effect == EFFECT_REPLACE_EXECUTABLE) {
        update_executable(runs, edit);
    } else if (role[ROLE_EXECUTABLE] && edit->node) {
        edit_executable(runs, edit);
    } else if (role[ROLE_EXECUTABLE] && role[ROLE_GRAPH]) {
        add_nodes(begin(runs, &process->executables, role[ROLE_EXECUTABLE]), named_graph(edit));
    } else if (edit->node) {
        edit_graph(edit);
    } else if (api_destroyed_kind(api) == OBJECT_GRAPH) {
        forget_graph(process, value_number_at(edit->arguments, "hGraph"));
    } else if (made && api->effect != EFFECT_END_CAPTURE) {
        begin(runs, &process->graphs, made);
    }
    if (edit->call->kernel)
        map_set(&process->kernels, edit->call->kernel, true);
}

static void take_work(struct graph_runs *runs, struct process_graphs *process, struct trace *trace,
                      const struct call *call)
{
    uint64_t graph = work_captured_into(trace, call);
    if (api_real_kind(call->api) == KIND_LAUNCH) {
        if (!graph)
            return;
        add_entry(contents_of(&process->graphs, graph),
                  (struct entry){.kernel = call->kernel, .count = 1});
        map_set(&process->kernels, call->kernel, true);
        return;
    }
    struct contents *executable =
        contents_of(&process->executables, trace_role(trace, call, ROLE_EXECUTABLE));
    if (graph) {
        add_as_one_node(contents_of(&process->graphs, graph), executable, 0);
    } else {
        executable->launches++;
        runs->launches++;
    }
}

static bool names_part_of_graph(const struct api *api)
{
    for (uint32_t i = 0; api->parameters && i < api->parameters->count; i++) {
        if (object_kind_is_of_graph(api_innermost(api->parameters->fields[i].type)->handle))
            return true;
    }
    return false;
}

static struct process_graphs *graphs_of(struct graph_runs *runs, int64_t id)
{
    struct process_graphs *process = map_get_pointer(&runs->processes, id);
    if (!process) {
        process = allocate(sizeof *process);
        map_set_pointer(&runs->processes, id, process);
    }
    return process;
}

void graph_runs_add(struct graph_runs *runs, struct trace *trace, const struct call *call)
{
    const struct api *api = call->api;
    enum api_kind kind = api_real_kind(api);
    if (api->domain != DOMAIN_DRIVER || call->code || !call->returned)
        return;
    struct process_graphs *process = graphs_of(runs, call->process);
    if (kind == KIND_LAUNCH || kind == KIND_GRAPH_LAUNCH) {
        take_work(runs, process, trace, call);
    } else if (api->effect == EFFECT_BEGIN_CAPTURE) {
        // A capture may also add to a graph that it is given.
        if (!names_part_of_graph(api))
            begin(runs, &process->graphs, work_captured_into(trace, call));
    } else if (api->class == CLASS_REPLAYED && names_part_of_graph(api)) {
        struct edit edit = {
            .process = process, .call = call, .arguments = trace_arguments(trace, call)};
        trace_roles(trace, call, &edit.roles);
        edit.node = edit.roles.value[ROLE_NODE] ? edit.roles.value[ROLE_NODE]
                                                : value_number_at(edit.arguments, "hNode");
        take_edit(runs, &edit);
    }
}

void graph_runs_finish(struct graph_runs *runs)
{
    struct map_entry each;
    for (size_t position = 0; map_next(&runs->processes, &position, &each);) {
        struct process_graphs *process = (struct process_graphs *)each.value;
        struct map_entry executable;
        for (size_t at = 0; map_next(&process->executables, &at, &executable);)
            settle(runs, (struct contents *)executable.value);
        map_free(&process->graphs, free_contents);
        map_free(&process->executables, free_contents);
        map_free(&process->owners, NULL);
        map_free(&process->kernels, NULL);
    }
    map_free(&runs->processes, free);
}
