#include "record/write/annotate.h"

#include "binary/decode/access_patterns.h"

static void add_nearby(struct mp_rows *rows, uint32_t location_id,
                       const struct mp_mapped_instruction *site)
{
    struct mp_nearby nearby[MP_MAX_NEARBY];
    size_t count = mp_access_patterns_nearby(site, nearby);
    for (size_t i = 0; i < count; i++)
        mp_rows_add(rows, MP_ROW_NEARBY_ACCESS, location_id, (int64_t)nearby[i].offset,
                    nearby[i].size_bytes, nearby[i].direction);
    int step = mp_access_patterns_step(site);
    if (step)
        mp_rows_add(rows, MP_ROW_NEARBY_ACCESS, location_id, (int64_t)step, 0, MP_NEXT_ROUND);
}

bool mp_annotate_instruction(const struct mp_annotator *annotator, uint32_t location_id,
                             uint64_t address, uint32_t function_number, bool passes_through)
{
    struct mp_image *image = mp_names_image(annotator->names);
    struct mp_mapped_instruction site;
    if (!image || !mp_data_flow_site(image, address, &site))
        return false;
    const struct mp_memory_operand *memory = &site.instruction->memory;
    bool spins = mp_access_patterns_spins(&site);
    if (!spins && !memory->direction)
        return false;
    struct mp_pointee pointee = {0};
    if (memory->direction && site.instruction->operation != MP_OP_STRING) {
        struct mp_inference *inference = mp_names_inference(annotator->names);
        if (inference)
            pointee = mp_inference_access(inference, &site,
                                          mp_code_folded_function((struct mp_code){
                                              annotator->names, address, function_number}));
        add_nearby(annotator->rows, location_id, &site);
    }
    uint32_t type_id =
        pointee.type ? mp_symbol_ids_type(annotator->ids, annotator->rows, pointee.type) : 0;
    mp_rows_add(annotator->rows, MP_ROW_INSTRUCTION, location_id,
                mp_cell_if(memory->base != MP_NO_REGISTER, memory->base), memory->displacement,
                memory->index != MP_NO_REGISTER, spins && !passes_through, mp_cell_nonzero(type_id),
                mp_cell_if(type_id && pointee.stride % pointee.type->bytes == 0, pointee.offset));
    return spins;
}

void mp_annotate_global(const struct mp_annotator *annotator, uint32_t object_id,
                        const struct mp_symbol *symbol, bool thread_local, uint64_t user)
{
    struct mp_inference *inference = mp_names_inference(annotator->names);
    const struct mp_type *type =
        inference ? mp_inference_global(inference, symbol, thread_local, user) : NULL;
    if (type)
        mp_rows_add(annotator->rows, MP_ROW_OBJECT_TYPE, object_id,
                    mp_symbol_ids_type(annotator->ids, annotator->rows, type));
}
