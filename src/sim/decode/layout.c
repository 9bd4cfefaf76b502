/* What a kernel reaches: its call graph, and the shared variables that are named in it. */
#include "sim/decode/decoder.h"

enum { MAX_SHARED_BYTES = 1 << 20, DYNAMIC_ALIGNMENT = 16 };

static bool reach(Program *program, size_t function) {
    bool is_new = !program->functions[function].reached;
    program->functions[function].reached = true;
    return is_new;
}

/* A call through a pointer may reach any function whose address is taken. Returns whether it found more. */
static bool reach_callees(const PtxModule *module, Program *program, const PtxFunction *caller) {
    bool grew = false;
    for (Cursor cursor = {caller->body}; cursor.at < caller->end; cursor_take(&cursor)) {
        uint32_t named = module->names[cursor.at->name].function;
        if (named && module->functions.items[named - 1].body && !module->functions.items[named - 1].is_kernel)
            grew |= reach(program, named - 1);
        if (!cursor_sees(&cursor, ".callprototype") && !cursor_sees(&cursor, ".calltargets"))
            continue;
        for (size_t i = 0; i < module->functions.count; i++) {
            const PtxFunction *callee = &module->functions.items[i];
            if (callee->address_taken && callee->body && !callee->is_kernel)
                grew |= reach(program, i);
        }
    }
    return grew;
}

static Status add_array(Decoder *decoder, const Declaration *declaration, uint32_t address) {
    Program *program = decoder->program;
    TRY(LIST_PUSH(&program->arrays,
                  (SharedArray){declaration->name->text, address, (uint32_t)declaration->bytes}));
    decoder->arrays[declaration->name->name] = (uint32_t)program->arrays.count;
    return STATUS_OK;
}

static Status place_static(Decoder *decoder, const Declaration *declaration) {
    uint64_t start = round_up(decoder->program->static_shared_bytes, declaration->alignment);
    if (decoder->arrays[declaration->name->name])
        return STATUS_OK;
    if (start + declaration->bytes > MAX_SHARED_BYTES)
        return refuse(decoder, "more shared memory than a block has");
    decoder->program->static_shared_bytes = (uint32_t)(start + declaration->bytes);
    return add_array(decoder, declaration, SHARED_START + (uint32_t)start);
}

static Status place_shared_of(Decoder *decoder, const PtxFunction *function) {
    const PtxModule *module = decoder->module;
    for (Cursor cursor = {function->body}; cursor.at < function->end; cursor_take(&cursor)) {
        uint32_t named = module->names[cursor.at->name].variable;
        Declaration declaration = named ? module->variables.items[named - 1].declaration : (Declaration){0};
        if (cursor_sees(&cursor, ".shared")) {
            TRY(read_declaration_head(&cursor, &declaration));
            TRY(read_declarator(&cursor, &declaration));
            for (; cursor_accept(&cursor, ",");) {
                TRY(place_static(decoder, &declaration));
                TRY(read_declarator(&cursor, &declaration));
            }
        }
        if (declaration.space == SPACE_SHARED && declaration.bytes)
            TRY(place_static(decoder, &declaration));
    }
    return STATUS_OK;
}

static bool is_dynamic(const Declaration *declaration) {
    return declaration->space == SPACE_SHARED && !declaration->bytes;
}

/* All arrays without a size start at the same address, after the static ones. */
static Status place_dynamic(Decoder *decoder) {
    const PtxModule *module = decoder->module;
    uint32_t alignment = DYNAMIC_ALIGNMENT;
    for (size_t i = 0; i < module->variables.count; i++) {
        const Declaration *declaration = &module->variables.items[i].declaration;
        if (is_dynamic(declaration) && declaration->alignment > alignment &&
            declaration->alignment <= SHARED_START)
            alignment = declaration->alignment;
    }
    uint32_t start = SHARED_START + (uint32_t)round_up(decoder->program->static_shared_bytes, alignment);
    decoder->program->dynamic_shared_start = start;
    for (size_t i = 0; i < module->variables.count; i++)
        if (is_dynamic(&module->variables.items[i].declaration))
            TRY(add_array(decoder, &module->variables.items[i].declaration, start));
    return STATUS_OK;
}

Status lay_out(Decoder *decoder, const PtxFunction *kernel) {
    const PtxModule *module = decoder->module;
    Program *program = decoder->program;
    for (bool grew = reach(program, (size_t)(kernel - module->functions.items)); grew;) {
        grew = false;
        for (size_t i = module->functions.count; i-- > 0;)
            if (program->functions[i].reached)
                grew |= reach_callees(module, program, &module->functions.items[i]);
    }
    for (size_t i = 0; i < module->functions.count; i++)
        if (program->functions[i].reached)
            TRY(place_shared_of(decoder, &module->functions.items[i]));
    return place_dynamic(decoder);
}
