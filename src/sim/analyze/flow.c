/* Where lanes reconverge. Instructions are ranked so that each comes after all that lead to it, back edges
 * aside, and so that a loop's body comes before all that follows the loop. A warp always runs its lanes of
 * the lowest rank, so those that are ahead wait wherever the others can catch up with them. */
#include "sim/analyze/analyze.h"

/* The longest run of instructions that ptxas is taken to predicate instead of branching around. */
enum { MAX_PREDICATED = 7 };
/* Op.rank while the order is being found. */
enum { UNVISITED, VISITED };

typedef struct {
    Op *op;
    uint32_t next; /* the successor to visit */
} Visit;

typedef struct {
    Program *program;
    Op **order, **spare;
    Visit *stack;
    bool *in_loop; /* by rank */
    uint32_t count;
} Graph;

static Op *successor(const Graph *graph, const Op *op, uint32_t index) {
    uint32_t pc = op_successor(graph->program, op, index);
    return pc == NO_PC ? NULL : &graph->program->ops.items[pc];
}

/* Reverse postorder. A branch's target is visited first, so what falls through is ranked first. */
static void order_by_search(Graph *graph, Op *entry) {
    size_t depth = 0;
    graph->stack[depth++] = (Visit){entry, 0};
    entry->rank = VISITED;
    while (depth) {
        Visit *visit = &graph->stack[depth - 1];
        Op *next = successor(graph, visit->op, visit->next++);
        if (!next) {
            graph->spare[graph->count++] = graph->stack[--depth].op;
        } else if (next->rank == UNVISITED) {
            next->rank = VISITED;
            graph->stack[depth++] = (Visit){next, 0};
        }
    }
    for (uint32_t rank = 0; rank < graph->count; rank++) {
        graph->order[rank] = graph->spare[graph->count - 1 - rank];
        graph->order[rank]->rank = rank;
    }
}

/* Marks what leads back to the header without leaving for an outer loop. */
static void find_loop(Graph *graph, uint32_t header) {
    memset(graph->in_loop, 0, graph->count * sizeof *graph->in_loop);
    graph->in_loop[header] = true;
    for (bool grew = true; grew;) {
        grew = false;
        for (uint32_t rank = graph->count - 1; rank > header; rank--) {
            const Op *next;
            for (uint32_t i = 0; !graph->in_loop[rank] && (next = successor(graph, graph->order[rank], i));
                 i++)
                grew |= graph->in_loop[rank] = graph->in_loop[next->rank];
        }
    }
}

/* Moves what is not in the loop behind it, and keeps the order within both parts. */
static void gather_loop(Graph *graph, uint32_t header) {
    find_loop(graph, header);
    uint32_t end = header, outside = 0;
    for (uint32_t rank = header; rank < graph->count; rank++) {
        if (graph->in_loop[rank])
            graph->order[end++] = graph->order[rank];
        else
            graph->spare[outside++] = graph->order[rank];
    }
    memcpy(graph->order + end, graph->spare, outside * sizeof(Op *));
    for (uint32_t rank = header; rank < graph->count; rank++)
        graph->order[rank]->rank = rank;
    graph->order[header]->rank_of_repeat = end;
}

static void rank_instructions(Graph *graph, Op *entry) {
    order_by_search(graph, entry);
    for (uint32_t rank = 0; rank < graph->count; rank++) {
        Op *next;
        for (uint32_t i = 0; (next = successor(graph, graph->order[rank], i)); i++)
            next->rank_of_repeat |= next->rank <= rank;
    }
    for (uint32_t rank = 0; rank < graph->count; rank++)
        if (graph->order[rank]->rank_of_repeat)
            gather_loop(graph, rank);
    /* Even ranks leave room for a repeat between the end of its loop and what follows. */
    for (uint32_t rank = 0; rank < graph->count; rank++) {
        Op *op = graph->order[rank];
        op->rank = 2 * rank + 2;
        op->rank_of_repeat = op->rank_of_repeat ? 2 * op->rank_of_repeat + 1 : op->rank;
    }
}

static bool is_predicated(const Op *branch, const Op *target) {
    if (target->flow == FLOW_EXIT)
        return true;
    unsigned length = 0;
    for (const Op *op = branch + 1; op < target; op++) {
        length += !(op->flags & FLAG_UNCOUNTED);
        if (op->flow != FLOW_NEXT || op->flags & FLAG_TRAPS || length > MAX_PREDICATED)
            return false;
    }
    return target > branch;
}

static void mark_blocks(const Graph *graph, Op *first, const Op *last) {
    for (Op *op = first; op < last; op++) {
        if (op->flow == FLOW_NEXT || op->flow == FLOW_COLLECTIVE || op->flow == FLOW_BARRIER)
            continue;
        op[1].flags |= FLAG_LEADER;
        Op *next;
        for (uint32_t i = 0; (next = successor(graph, op, i)); i++)
            next->flags |= FLAG_LEADER;
        if (op->flow == FLOW_BRANCH && is_predicated(op, successor(graph, op, 0)))
            op->flags |= FLAG_PREDICATED;
    }
}

Status analyze_flow(Program *program, const Function *function) {
    size_t count = function->end - function->entry;
    Graph graph = {.program = program,
                   .order = calloc(count, sizeof(Op *)),
                   .spare = calloc(count, sizeof(Op *)),
                   .stack = calloc(count, sizeof(Visit)),
                   .in_loop = calloc(count, sizeof(bool))};
    bool allocated = graph.order && graph.spare && graph.stack && graph.in_loop;
    if (allocated) {
        Op *entry = &program->ops.items[function->entry];
        mark_blocks(&graph, entry, entry + count - 1);
        rank_instructions(&graph, entry);
    }
    free(graph.order);
    free(graph.spare);
    free(graph.stack);
    free(graph.in_loop);
    return allocated ? STATUS_OK : fail_no_memory();
}
