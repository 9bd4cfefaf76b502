#include "sim/run/taint.h"

#include <stdio.h>

#include "sim/run/element.h"
#include "sim/run/fault.h"
#include "sim/run/report.h"
#include "sim/run/watch.h"

/* A block keeps so many origins. Any more take the place of the last. */
enum { MAX_ORIGINS = 1 << 18, MAX_OPEN_PATHS = 64 };

Cause taint_cause(Warp *warp, Origin origin) {
    Block *block = warp->block;
    block->origins.count -= block->origins.count == MAX_ORIGINS;
    require(block, LIST_PUSH(&block->origins, origin));
    return 2 * (Cause)block->origins.count;
}

static size_t row_count(const Frame *frame) {
    return frame->function->frame_bytes / ROW_BYTES;
}

void taint_clear_frame(Frame *frame) {
    frame->spare_taints = frame->taints;
    frame->taints = NULL;
}

static FrameTaints *taints_of_frame(Warp *warp) {
    Frame *frame = warp->frame;
    if (frame->taints)
        return frame->taints;
    frame->taints = frame->spare_taints ? frame->spare_taints
                                        : malloc(sizeof(FrameTaints) + row_count(frame) * sizeof(Taint));
    frame->spare_taints = NULL;
    if (!frame->taints)
        block_escape(warp->block, fail_no_memory());
    frame->taints->steered = 0;
    for (size_t row = 0; row < row_count(frame); row++)
        frame->taints->rows[row].lanes = 0;
    return frame->taints;
}

void taint_add(Warp *warp, Operand operand, unsigned lane, uint64_t bits, Cause cause) {
    bits &= operand & OPERAND_PREDICATE ? 1 : operand & OPERAND_WIDE ? UINT64_MAX : UINT32_MAX;
    if (!operand || !bits)
        return;
    Taint *taint = &taints_of_frame(warp)->rows[operand / ROW_BYTES];
    bool had_some = taint->lanes >> lane & 1;
    if (!had_some || !(taint->causes[lane] & CAUSE_COMPUTED))
        taint->causes[lane] = cause;
    taint->bits[lane] = bits | (had_some ? taint->bits[lane] : 0);
    taint->lanes |= lane_bit[lane];
}

void taint_remove(Warp *warp, Operand operand, uint32_t lanes) {
    if (warp->frame->taints)
        warp->frame->taints->rows[operand / ROW_BYTES].lanes &= ~lanes;
}

void taint_describe(Warp *warp, const Op *op, unsigned lane, Cause cause, const char *use) {
    const Grid *grid = warp->block->grid;
    const Origin *origin = origin_of(warp->block, cause);
    Phrase reader = describe_thread(grid, origin->thread), place = describe_place(origin->op);
    const char *value = cause & CAUSE_COMPUTED ? "a value computed from" : "a copy of";
    if (origin->space == SPACE_REG)
        describe_fault(
            warp, op, lane,
            "shuffle from an absent lane: it %s %s what %s took from lane %u at %s, and that lane had "
            "ended, or was not in the block or the mask. Keep all 32 lanes in the shuffle and give the "
            "spare ones a neutral value, or do not use what comes from them. " REPORT_SWITCH,
            use, value, reader.text, (unsigned)origin->address, place.text);
    else
        describe_fault(
            warp, op, lane,
            "read of unwritten %s memory: it %s %s %s, which nothing had written when %s read it at %s. "
            "%s. " REPORT_SWITCH,
            origin->space == SPACE_SHARED ? "shared" : "global", use, value,
            describe_element(grid, origin->op, origin->space, origin->address).text, reader.text, place.text,
            origin->space == SPACE_SHARED
                ? "Shared memory starts with garbage: write every element that is used, and then call "
                  "__syncthreads()"
                : "cudaMalloc does not clear memory: copy to all of it or cudaMemset it first, and give "
                  "their sizes in bytes");
}

void taint_report(Warp *warp, const Op *op, unsigned lane, Cause cause, const char *use) {
    if (!watch_wants_finding(warp->block))
        return;
    taint_describe(warp, op, lane, cause, use);
    watch_keep_finding(warp->block);
}

/* How the undefined bits of a result follow from those of its inputs. */
typedef enum {
    RULE_MIX, /* any spoils all */
    RULE_COPY,
    RULE_CONVERT,
    RULE_PACK,
    RULE_UNPACK,
    RULE_SHIFT_ONE, /* the instruction itself moves the bits of its first input, as the others say */
    RULE_SHIFT_TWO, /* or of its first two */
    RULE_CARRY,     /* what is undefined spreads only upwards */
    RULE_AND,
    RULE_OR,
    RULE_SELECT,
} Rule;

static Rule rule_of(const Op *op) {
    static const struct {
        const char *prefix;
        Rule rule;
    } rules[] = {
        {"mov.", RULE_COPY},      {"not.", RULE_COPY},      {"cvta", RULE_COPY},
        {"cvt.", RULE_CONVERT},   {"selp", RULE_SELECT},    {"and.", RULE_AND},
        {"or.b", RULE_OR},        {"or.p", RULE_OR},        {"shl.", RULE_SHIFT_ONE},
        {"shr.", RULE_SHIFT_ONE}, {"bfe.", RULE_SHIFT_ONE}, {"shf.", RULE_SHIFT_TWO},
        {"bfi.", RULE_SHIFT_TWO}, {"prmt", RULE_SHIFT_TWO}, {"xor.", RULE_CARRY},
        {"add.", RULE_CARRY},     {"sub.", RULE_CARRY},     {"mul.", RULE_CARRY},
        {"neg.", RULE_CARRY},
    };
    Rule rule = RULE_MIX;
    for (size_t i = 0; !op->flops && op->scalar && !rule && i < LENGTH(rules); i++)
        rule = op->mnemonic[0] == rules[i].prefix[0] && strncmp(op->mnemonic, rules[i].prefix, 4) == 0
                   ? rules[i].rule
                   : RULE_MIX;
    if (rule == RULE_COPY && op->vector > 1)
        return op->in[1] ? RULE_PACK : RULE_UNPACK;
    bool changes_value = type_is_float(op->type) || type_is_float(op->source_type) || op->flags & FLAG_SAT;
    if (rule == RULE_CARRY &&
        (changes_value || op->flags & (FLAG_HI | FLAG_CARRY_OUT) || ptx_types[op->type].half))
        return RULE_MIX;
    return rule == RULE_CONVERT && changes_value ? RULE_MIX : rule;
}

static uint64_t low_bits(unsigned count) {
    return count && count < 64 ? (1ULL << count) - 1 : UINT64_MAX;
}

/* The halves of a pair are computed apart. */
static uint64_t mix(const Op *op, const uint64_t *bits) {
    uint64_t any = 0, width = low_bits(ptx_types[op->source_type ? op->source_type : op->type].bits);
    for (unsigned i = 0; i < PADDED_INPUTS; i++)
        any |= bits[i] & (op->source_type ? width : UINT64_MAX);
    if (op->scalar && ptx_types[op->type].half && !op->source_type && !op->comparison)
        return (any & 0xFFFF ? 0xFFFF : 0) | (any >> 16 ? 0xFFFF0000 : 0);
    return any ? UINT64_MAX : 0;
}

/* Gives the bits of the first result, and turns the rule to RULE_MIX where it does not hold. */
static uint64_t apply(Warp *warp, const Op *op, unsigned lane, Rule *rule, uint64_t *bits) {
    if (bits[2] | bits[3] | (*rule == RULE_SHIFT_ONE ? bits[1] : 0) && *rule != RULE_PACK)
        *rule = RULE_MIX;
    if (*rule == RULE_MIX)
        return mix(op, bits);
    Lane x = {read_lane(warp, op->in[0], lane), read_lane(warp, op->in[1], lane),
              read_lane(warp, op->in[2], lane), read_lane(warp, op->in[3], lane), .type = op->type};
    unsigned width = ptx_types[op->type].bits, part = width / op->vector;
    uint64_t result = 0;
    switch (*rule) {
    case RULE_CONVERT:
        return type_extend(op->source_type, bits[0]) & low_bits(width);
    case RULE_PACK:
        for (unsigned i = 0; i < op->vector; i++)
            result |= (bits[i] & low_bits(part)) << part * i;
        return result;
    case RULE_SHIFT_ONE:
    case RULE_SHIFT_TWO:
        x.a = bits[0];
        x.b = *rule == RULE_SHIFT_TWO ? bits[1] : x.b;
        return op->scalar(op, &x) & low_bits(width);
    case RULE_CARRY:
        return (bits[0] | bits[1]) | (0 - (bits[0] | bits[1]));
    case RULE_AND:
        return (bits[0] & (bits[1] | x.b)) | (bits[1] & x.a);
    case RULE_OR:
        return (bits[0] & (bits[1] | ~x.b)) | (bits[1] & ~x.a);
    case RULE_SELECT:
        bits[x.c ? 1 : 0] = 0;
        return bits[0] | bits[1];
    default:
        return bits[0];
    }
}

/* Moving whole bytes is copying, and so is keeping most of a word while a bit field in it is set. Arithmetic
 * on a narrow field may take along the padding above it. */
static bool is_computed(const Op *op, Rule rule, uint64_t bits) {
    bool splits_bytes = (bits & 0x0101010101010101) * 0xFF != bits;
    if (rule == RULE_AND)
        return splits_bytes && 2 * __builtin_popcountll(bits) < ptx_types[op->type].bits;
    return rule == RULE_MIX || (rule == RULE_CARRY && bits & 0xFF) ||
           (rule == RULE_SHIFT_ONE && splits_bytes);
}

static void remove_results(Warp *warp, const Op *op, uint32_t lanes) {
    for (unsigned i = 0; i < op->out_count; i++)
        if (op->out[i])
            taint_remove(warp, op->out[i], lanes);
}

static void spoil_results(Warp *warp, const Op *op, uint32_t lanes, const Cause *causes) {
    for (unsigned i = 0; i < op->out_count; i++) {
        EACH_BIT(lane, op->out[i] ? lanes : 0) {
            taint_add(warp, op->out[i], lane, UINT64_MAX, causes[lane] | CAUSE_COMPUTED);
        }
    }
}

static void propagate(Warp *warp, const Op *op, const Taint *const *inputs, uint32_t lanes) {
    Rule usual = rule_of(op);
    EACH_BIT(lane, lanes) {
        uint64_t bits[PADDED_INPUTS];
        for (unsigned i = 0; i < PADDED_INPUTS; i++)
            bits[i] = inputs[i]->lanes >> lane & 1 ? inputs[i]->bits[lane] : 0;
        Rule rule = usual;
        uint64_t result = apply(warp, op, lane, &rule, bits);
        Cause cause = 0;
        for (unsigned i = 0; i < PADDED_INPUTS; i++)
            cause = bits[i] && !(cause & CAUSE_COMPUTED) ? inputs[i]->causes[lane] : cause;
        remove_results(warp, op, lane_bit[lane]);
        unsigned part = ptx_types[op->type].bits / op->vector;
        for (unsigned i = 0; i < PADDED_OUTPUTS; i++)
            if (op->out[i])
                taint_add(warp, op->out[i], lane,
                          rule == RULE_UNPACK ? result >> part * i & low_bits(part) : result,
                          cause | is_computed(op, rule, result));
    }
}

static bool has_effects(const Op *op) {
    if (op->counted_parts)
        return op->access != ACCESS_READ && op->space != SPACE_LOCAL;
    bool calls_driver = op->flow == FLOW_NEXT && strncmp(op->mnemonic, "call", 4) == 0;
    return calls_driver || op->traits & TRAIT_TRAPS ||
           (op->flow != FLOW_NEXT && op->flow != FLOW_BRANCH && op->flow != FLOW_CALL);
}

/* Follows both ways from a branch, lowest rank first, and spoils what either would set. Returns where they
 * join, or NULL where the branch decides an effect or how long a loop runs. */
static const Op *spoil_until_join(Warp *warp, const Op *branch, uint32_t lanes, const Cause *causes) {
    const Op *open[MAX_OPEN_PATHS], *op = branch, *next;
    for (unsigned count = 0;;) {
        for (uint32_t i = 0; (next = op_successor(warp->block->grid->program, op, i)); i++) {
            if (next->rank <= branch->rank || count == MAX_OPEN_PATHS)
                return NULL;
            unsigned at = 0;
            while (at < count && open[at] != next)
                at++;
            if (at == count && next->rank > op->rank)
                open[count++] = next;
        }
        if (count <= 1)
            return count ? open[0] : NULL;
        unsigned lowest = 0;
        for (unsigned i = 1; i < count; i++)
            lowest = open[i]->rank < open[lowest]->rank ? i : lowest;
        op = open[lowest];
        open[lowest] = open[--count];
        if (has_effects(op))
            return NULL;
        spoil_results(warp, op, lanes, causes);
    }
}

static void steer(Warp *warp, const Op *op, uint32_t lanes, const Taint *condition) {
    FrameTaints *taints = warp->frame->taints;
    EACH_BIT(lane, lanes) {
        taints->steered_by[lane] = condition->causes[lane];
    }
    const Op *join = op->flow == FLOW_BRANCH ? spoil_until_join(warp, op, lanes, taints->steered_by) : NULL;
    if (!join) {
        taint_report(warp, op, first_lane(lanes), taints->steered_by[first_lane(lanes)], "branches on");
        return;
    }
    taints->steered |= lanes;
    EACH_BIT(lane, lanes) {
        taints->joins[lane] = join->pc;
    }
}

void taint_check_address(Warp *warp, const Op *op, uint32_t lanes) {
    const Taint *address = taint_of(warp, op->in[0]);
    lanes &= address->lanes;
    if (lanes)
        taint_report(warp, op, first_lane(lanes), address->causes[first_lane(lanes)],
                     "writes to an address that depends on");
}

void taint_step(Warp *warp, const Op *op, uint32_t path_lanes) {
    FrameTaints *taints = warp->frame->taints;
    EACH_BIT(lane, taints->steered & path_lanes) {
        taints->steered &= taints->joins[lane] == op->pc ? ~lane_bit[lane] : ALL_LANES;
    }
    const Taint *inputs[PADDED_INPUTS],
        *condition = taint_of(warp, op->flow == FLOW_TABLE ? op->in[0] : op->guard);
    uint32_t lanes = op->guard ? path_lanes & read_predicate(warp, op->guard) : path_lanes, tainted = 0;
    uint32_t steered = taints->steered & path_lanes, undecided = condition->lanes & path_lanes & ~steered;
    if (undecided && (op->flow != FLOW_NEXT || has_effects(op)))
        steer(warp, op, undecided, condition);
    for (unsigned i = 0; i < PADDED_INPUTS; i++)
        tainted |= (inputs[i] = taint_of(warp, op->in[i]))->lanes & lanes;
    if (op->flow == FLOW_COLLECTIVE || op->traits & TRAIT_CROSS_LANE)
        return;
    if (op->counted_parts && has_effects(op))
        taint_check_address(warp, op, lanes);
    if (!op->out_count)
        return;
    remove_results(warp, op, lanes & ~tainted);
    if (tainted)
        propagate(warp, op, inputs, tainted);
    if (undecided | steered) {
        spoil_results(warp, op, undecided, condition->causes);
        spoil_results(warp, op, steered, taints->steered_by);
    }
}
