#include "tools/cutrace/formats/folding.h"

#include <cuda.h>

#include "base/numbers.h"

enum { SHORTEST_FOLD = 4, MOST_FOLDS = 16 };

// It is shown by itself if its fold stays short.
struct held_call {
    struct call call;
    size_t fold;
};

static bool is_poll(const struct call *call)
{
    return api_real_kind(call->api) == KIND_POLL &&
           (!call->code || call->code == CUDA_ERROR_NOT_READY);
}

static bool is_query(const struct call *call)
{
    const struct api *api = call->api->base ? call->api->base : call->api;
    return api->class == CLASS_QUERY && !call->code;
}

void folding_flush(struct folding *folding)
{
    EACH (held, &folding->held) {
        const struct fold *fold = &folding->folds.items[held->fold];
        if (fold->count < SHORTEST_FOLD) {
            folding->on_call(&held->call, folding->context);
        } else if (held->call.id == fold->first.id) {
            folding->on_fold(fold, folding->context);
            int64_t end = fold->last.id + fold->last.span;
            if (end > (int64_t)map_get(&folding->hidden, fold->last.thread))
                map_set(&folding->hidden, fold->last.thread, end);
        }
    }
    folding->folds.count = folding->held.count = 0;
}

static bool belongs(struct trace *trace, const struct fold *fold, const struct call *call)
{
    const struct call *last = &fold->last;
    if (call->thread != last->thread)
        return false;
    if (call->parent)
        return call->id > last->id && call->id <= last->id + last->span;
    return trace_location(trace, call) == trace_location(trace, last) &&
           is_poll(call) == fold->are_polls &&
           (!fold->are_polls || (call->api == last->api && call->code == last->code));
}

static struct fold *find_fold(struct folding *folding, const struct call *call)
{
    if (!call->parent && (!call->returned || !(is_poll(call) || is_query(call))))
        return NULL;
    EACH (fold, &folding->folds) {
        if (belongs(folding->trace, fold, call))
            return fold;
    }
    if (call->parent)
        return NULL;
    if (folding->folds.count == MOST_FOLDS)
        folding_flush(folding);
    PUSH(&folding->folds,
         (struct fold){.first = *call, .are_polls = is_poll(call), .are_alike = true});
    return &folding->folds.items[folding->folds.count - 1];
}

void folding_add(struct folding *folding, const struct call *call)
{
    if (call->parent && call->id <= (int64_t)map_get(&folding->hidden, call->thread))
        return;
    struct fold *fold = find_fold(folding, call);
    if (!fold) {
        folding_flush(folding);
        folding->on_call(call, folding->context);
        return;
    }
    if (!call->parent) {
        fold->count++;
        fold->last = *call;
        fold->are_alike &= call->api == fold->first.api && call->arguments == fold->first.arguments;
    }
    if (fold->count < SHORTEST_FOLD)
        PUSH(&folding->held, (struct held_call){*call, fold - folding->folds.items});
}

void folding_end(struct folding *folding)
{
    folding_flush(folding);
    free(folding->folds.items);
    free(folding->held.items);
    map_free(&folding->hidden, NULL);
}

void fold_add_count(struct text *text, const struct fold *fold, bool with_time)
{
    int64_t time = fold->last.start + fold->last.duration - fold->first.start;
    text_add(text, "(%" PRId64 " %s up to call %" PRId64, fold->count,
             fold->are_polls ? "polls" : "queries", fold->last.id);
    if (fold->are_polls || with_time)
        text_add(text, ", in %.3f s", (double)time / SECOND);
    text_add(text, ")");
}
