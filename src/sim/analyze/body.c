/* Counts the definitions and uses of a function's registers, and runs the passes that need them. */
#include "sim/analyze/analyze.h"

/* An exact division or root is a sequence, which may call a function. */
static bool takes_modifiers(const Op *op) {
    bool is_sequence =
        op->rounding && (is_named(op, "div.") || is_named(op, "rcp.") || is_named(op, "sqrt."));
    return op->scalar && !is_sequence && type_is_float(op->source_type ? op->source_type : op->type) &&
           !is_named(op, "mov.") && !is_named(op, "copysign.");
}

static void count_uses(const Body *body) {
    for (Op *op = body->first; op < body->end; op++) {
        for (unsigned i = 0; i < MAX_OUTPUTS; i++) {
            Register *result = register_of(body, op->out[i]);
            result->definition = ++result->definitions == 1 && !op->guard ? op : NULL;
            result->latest[result->definitions % 2] = op;
        }
        for (unsigned i = 0; i < MAX_INPUTS; i++) {
            register_of(body, op->in[i])->uses++;
            register_of(body, op->in[i])->modifier_uses += takes_modifiers(op);
        }
    }
    body->registers[0] = (Register){0};
}

static void mark_polls(const Body *body) {
    for (Op *op = body->first; op < body->end; op++) {
        if (!op->counted_bytes || !(op->flags & FLAG_STRONG) || !register_of(body, op->out[0])->uses)
            continue;
        op->flags |= FLAG_POLLS;
        body->program->polls_global |= op->space == SPACE_GLOBAL || op->space == SPACE_GENERIC;
    }
}

Status analyze_function(Program *program, const Function *function) {
    TRY(analyze_flow(program, function));
    size_t register_count = function->frame_bytes / ROW_BYTES;
    Body body = {program, program->ops.items + function->entry, program->ops.items + function->end,
                 calloc(register_count, sizeof(Register)), register_count};
    if (!body.registers)
        return fail_no_memory();
    count_uses(&body);
    mark_polls(&body);
    find_shared_arrays(&body);
    merge_accesses(&body);
    contract_products(&body);
    free(body.registers);
    return STATUS_OK;
}
