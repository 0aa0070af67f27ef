// The statements that put a snapshot back in an exported program.
#include <inttypes.h>
#include <string.h>

#include "analysis/model/snapshot/parts.h"
#include "tools/cutrace/formats/c/writer.h"

static void add_rows(struct c_writer *writer, const struct piece *piece, const char *array)
{
    uint64_t row = piece->address / piece->width;
    c_statement(
        writer,
        "CHECK(cuMemcpy3D(&(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = "
        "piece, .dstMemoryType = CU_MEMORYTYPE_ARRAY, .dstArray = %s, .dstY = %" PRIu64
        ", .dstZ = %" PRIu64 ", .WidthInBytes = %" PRIu64 ", .Height = %" PRIu64 ", .Depth = 1}));",
        array, row % piece->height, row / piece->height, piece->width, piece->size / piece->width);
}

static void look_up(struct c_writer *writer, const struct snapshot_part *part, const char *module)
{
    struct text name = {0};
    c_add_string(&name, part->name, strlen(part->name));
    c_declare_once(writer, "static CUdeviceptr variable;");
    c_statement(writer, "CHECK(cu%sGetGlobal(&variable, NULL, %s, %s));",
                part->kind == PART_LIBRARY_VARIABLE ? "Library" : "Module", module, name.data);
    text_free(&name);
}

void c_add_piece(struct c_writer *writer, const struct action *restore)
{
    const struct piece *piece = restore->piece;
    struct snapshot_part part = parts_of_piece(writer->trace, piece);
    const char *handle =
        c_handle(writer, part.kind == PART_ARRAY ? OBJECT_ARRAY : OBJECT_MODULE, part.handle);
    struct text target = {0};
    if (part.kind == PART_MEMORY
            ? !c_add_address(writer, &target, restore->object, piece->address, false)
            : !handle) {
        c_warn_of_difference(writer,
                             "a part of the snapshot is left out, as its object is unknown");
        return;
    }
    c_declare_once(writer, "static char *piece; // of what memory held before call %" PRId64,
                   piece->before);
    c_statement(writer, "piece = calloc(1, %" PRIu64 ");", piece->size);
    if (!piece_is_zeros(piece))
        c_add_payload(writer, restore, "piece");
    if (*part.name && part.kind != PART_MEMORY) {
        look_up(writer, &part, handle);
        text_add(&target, "variable + %" PRIu64, piece->address);
    }
    if (part.kind == PART_ARRAY)
        add_rows(writer, piece, handle);
    else
        c_statement(writer, "CHECK(cuMemcpy(%s, (CUdeviceptr)piece, %" PRIu64 "));", target.data,
                    piece->size);
    c_statement(writer, "free(piece);");
    text_free(&target);
}
