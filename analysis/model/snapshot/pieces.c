#include "analysis/model/snapshot/pieces.h"

typedef VECTOR(const struct piece *) group;

// Each of these leads to a group.
struct index {
    struct map loaded; // processes
    struct map by_key;
    struct map by_object, by_buffer, by_module;
};

static void free_group(void *pieces)
{
    free((void *)((group *)pieces)->items);
    free(pieces);
}

static void free_index(void *cache)
{
    struct index *index = cache;
    map_free(&index->loaded, NULL);
    map_free(&index->by_key, free_group);
    map_free(&index->by_object, free_group);
    map_free(&index->by_buffer, free_group);
    map_free(&index->by_module, free_group);
}

static void file_under(struct map *groups, uint64_t key, const struct piece *piece)
{
    group *pieces = map_get_pointer(groups, key);
    if (!pieces) {
        pieces = allocate(sizeof *pieces);
        map_set_pointer(groups, key, pieces);
    }
    PUSH(pieces, piece); // NOLINT(bugprone-multi-level-implicit-pointer-conversion)
}

static uint64_t buffer_key(const struct piece *piece)
{
    return hash_word(piece->buffer, piece->process);
}

static const struct index *index_of(struct trace *trace, int64_t process)
{
    static const struct cache_kind kind = {sizeof(struct index), free_index};
    struct index *index = trace_cache(trace, &kind);
    if (map_get(&index->loaded, process))
        return index;
    map_set(&index->loaded, process, true);
    EACH (piece, trace_pieces(trace, process)) {
        struct object object = {0};
        trace_object(trace, piece->object, &object);
        file_under(&index->by_key, piece_key(piece), piece);
        file_under(&index->by_object, piece->object, piece);
        file_under(&index->by_buffer, buffer_key(piece), piece);
        object = trace_root_owner(trace, object);
        if (object.kind == OBJECT_MODULE)
            file_under(&index->by_module, object.id, piece);
    }
    return index;
}

static void add_keys(const struct map *groups, uint64_t key, id_list *keys)
{
    const group *pieces = map_get_pointer(groups, key);
    for (size_t i = 0; pieces && i < pieces->count; i++)
        PUSH(keys, piece_key(pieces->items[i]));
}

const struct piece *pieces_find(struct trace *trace, int64_t process, int64_t key)
{
    const group *pieces = map_get_pointer(&index_of(trace, process)->by_key, key);
    return pieces ? pieces->items[0] : NULL;
}

void pieces_add_buffer(struct trace *trace, const struct object *memory, uint64_t address,
                       id_list *keys)
{
    const struct index *index = index_of(trace, memory->process);
    const group *pieces = map_get_pointer(&index->by_object, memory->id);
    for (size_t i = 0; pieces && i < pieces->count; i++) {
        if (address - pieces->items[i]->address < pieces->items[i]->size)
            add_keys(&index->by_buffer, buffer_key(pieces->items[i]), keys);
    }
}

void pieces_add_for_handle(struct trace *trace, const struct object *handle, id_list *keys)
{
    const struct index *index = index_of(trace, handle->process);
    if (handle->kind == OBJECT_ARRAY)
        add_keys(&index->by_object, handle->id, keys);
    else if (handle->kind == OBJECT_FUNCTION && index->by_module.count)
        add_keys(&index->by_module, trace_root_owner(trace, *handle).id, keys);
}

int64_t cut_after(struct trace *trace, int64_t process, int64_t call)
{
    const struct cut *cut = trace_cut(trace, process);
    return cut && call < cut->before ? cut->before : 0;
}
