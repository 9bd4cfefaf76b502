/* The decoder's stages, in order. */
#include <stdio.h>

#include "base/demangle.h"
#include "sim/analyze/analyze.h"
#include "sim/decode/decoder.h"

static Status fill_constants(const Decoder *decoder) {
    char *rows = decoder->program->constants = aligned_alloc(ROW_BYTES, decoder->constant_bytes + ROW_BYTES);
    if (!rows)
        return fail_no_memory();
    memset(rows, 0, decoder->constant_bytes + ROW_BYTES);
    for (size_t i = 0; i < decoder->constants.count; i++) {
        Constant constant = decoder->constants.items[i];
        elements_fill(rows + (constant.operand & ~(Operand)OPERAND_FLAGS),
                      constant.operand & OPERAND_WIDE ? ELEMENT_UINT64 : ELEMENT_UINT32, WARP_SIZE,
                      constant.value);
    }
    return STATUS_OK;
}

static void find_shared_grain(Program *program) {
    program->shared_grain = 4;
    for (const Op *op = program->ops.items; op < program->ops.items + program->ops.count; op++)
        if ((op->space == SPACE_SHARED || op->space == SPACE_GENERIC) && op->counted_bytes &&
            op->counted_bytes < program->shared_grain)
            program->shared_grain = op->counted_bytes;
}

static Status decode(Decoder *decoder, const PtxFunction *kernel) {
    Program *program = decoder->program;
    if (!decoder->bindings || !decoder->arrays || !program->functions)
        return fail_no_memory();
    program->name = kernel->name->text;
    program->kernel = &program->functions[kernel - decoder->module->functions.items];
    TRY(lay_out(decoder, kernel));
    for (size_t i = 0; i < program->function_count; i++)
        if (program->functions[i].reached)
            TRY(decode_function(decoder, &decoder->module->functions.items[i]));
    TRY(fill_constants(decoder));
    find_shared_grain(program);
    program->returns = find_returns(decoder);
    for (size_t i = 0; i < program->function_count; i++) {
        if (program->functions[i].reached)
            TRY(analyze_function(program, &program->functions[i]));
    }
    return STATUS_OK;
}

Status program_decode(const PtxModule *module, const PtxFunction *kernel, Program **result) {
    Program *program = calloc(1, sizeof *program);
    if (!program)
        return fail_no_memory();
    program->function_count = module->functions.count;
    program->functions = calloc(program->function_count, sizeof *program->functions);
    Decoder decoder = {
        .module = module,
        .program = program,
        .bindings = calloc(module->tokens.name_count, sizeof(Binding)),
        .arrays = calloc(module->tokens.name_count, sizeof(uint32_t)),
    };
    Status status = decode(&decoder, kernel);
    free(decoder.bindings);
    free(decoder.arrays);
    LIST_FREE(&decoder.shadowed);
    LIST_FREE(&decoder.labels);
    LIST_FREE(&decoder.locations);
    LIST_FREE(&decoder.constants);
    lookup_free(&decoder.latest_location);
    lookup_free(&decoder.constant_operands);
    if (status == STATUS_OK)
        *result = program;
    else
        program_free(program);
    return status;
}

void program_free(Program *program) {
    if (!program)
        return;
    LIST_FREE(&program->ops);
    LIST_FREE(&program->slots);
    LIST_FREE(&program->calls);
    LIST_FREE(&program->tables);
    LIST_FREE(&program->arrays);
    free(program->constants);
    free(program->functions);
    free(program);
}

/* "void scale<4>(float*)" becomes "scale<4>". */
static const char *without_signature(char *name) {
    char *at = name + strlen(name);
    for (int depth = 0; at > name && (depth || at[-1] == ')');) {
        at--;
        depth += (*at == ')') - (*at == '(');
    }
    *at = '\0';
    return strncmp(name, "void ", 5) == 0 ? name + 5 : name;
}

void program_describe(const Program *program, char *text, size_t capacity) {
    char *name = demangle(program->name);
    snprintf(text, capacity, "kernel '%s'", name ? without_signature(name) : program->name);
    free(name);
}

uint32_t op_successor(const Program *program, const Op *op, uint32_t index) {
    switch (op->flow) {
    case FLOW_EXIT:
    case FLOW_RETURN:
        return NO_PC;
    case FLOW_TABLE:
        return index < program->tables.items[op->target] ? program->tables.items[op->target + 1 + index]
                                                         : NO_PC;
    case FLOW_BRANCH:
        return index == 0 ? op->target : index == 1 && op->guard ? op->pc + 1 : NO_PC;
    default:
        return index == 0 && !(op->flags & FLAG_TRAPS && !op->guard) ? op->pc + 1 : NO_PC;
    }
}

void op_describe_place(const Op *op, char *text, size_t capacity) {
    const char *slash = op->file ? strrchr(op->file, '/') : NULL;
    if (op->file)
        snprintf(text, capacity, "%s:%u", slash ? slash + 1 : op->file, op->line);
    else
        snprintf(text, capacity, "an unknown line");
}
