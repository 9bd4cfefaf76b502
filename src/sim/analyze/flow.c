/* Where lanes reconverge: at the immediate post-dominator of the branch that split them. A branch straight to
 * the end of the function is left out of that, as lanes that end are not waited for; otherwise one early
 * return would keep all other lanes apart for good. */
#include "sim/analyze/analyze.h"

/* The longest run of instructions that ptxas is taken to predicate instead of branching around. */
enum { MAX_PREDICATED = 7 };

/* Nodes are pcs from the function's entry, and `count` is the end. */
typedef struct {
    const Program *program;
    Op *ops;
    uint32_t entry, count;
    uint32_t *post;  /* the immediate post-dominator so far; NO_PC until the node is seen to reach the end */
    uint32_t *marks; /* for finding common ancestors */
    uint32_t mark;
    bool *needs_exit; /* the node's branch to the end is the only way out of a loop */
} Graph;

static bool ends(const Op *op) {
    return op->flow == FLOW_EXIT || op->flow == FLOW_RETURN || (op->flags & FLAG_TRAPS && !op->guard);
}

static bool is_jump(const Op *op) {
    return op->flow == FLOW_BRANCH && !op->guard;
}

/* Whether control goes from `node` to the end without joining other paths for any work. */
static bool leaves(const Graph *graph, uint32_t node) {
    const Op *op = &graph->ops[node];
    if (is_jump(op))
        op = &graph->ops[op->target - graph->entry];
    if (ends(op))
        return true;
    while (op->flow == FLOW_NEXT && !ends(op))
        op++;
    return op->flow == FLOW_NEXT;
}

static uint32_t common_ancestor(Graph *graph, uint32_t a, uint32_t b) {
    if (graph->post[b] == NO_PC)
        return a;
    if (a == NO_PC)
        return b;
    for (graph->mark++; a != graph->count; a = graph->post[a])
        graph->marks[a] = graph->mark;
    while (b != graph->count && graph->marks[b] != graph->mark)
        b = graph->post[b];
    return b;
}

static uint32_t meet_successors(Graph *graph, uint32_t node) {
    const Op *op = &graph->ops[node];
    uint32_t result = NO_PC;
    if (ends(op))
        return graph->count;
    if (op->flow == FLOW_TABLE) {
        const uint32_t *table = &graph->program->tables.items[op->target];
        for (uint32_t i = 1; i <= table[0]; i++)
            result = common_ancestor(graph, result, table[i] - graph->entry);
        return result;
    }
    if (op->flow != FLOW_BRANCH)
        return common_ancestor(graph, NO_PC, node + 1);
    uint32_t target = op->target - graph->entry;
    if (!op->guard)
        return common_ancestor(graph, NO_PC, target);
    if (!graph->needs_exit[node] && leaves(graph, target) != leaves(graph, node + 1))
        return common_ancestor(graph, NO_PC, leaves(graph, target) ? node + 1 : target);
    return common_ancestor(graph, common_ancestor(graph, NO_PC, target), node + 1);
}

static void iterate(Graph *graph) {
    for (uint32_t node = 0; node < graph->count; node++)
        graph->post[node] = NO_PC;
    graph->post[graph->count] = graph->count;
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t node = graph->count; node-- > 0;) {
            uint32_t post = meet_successors(graph, node);
            changed |= post != graph->post[node];
            graph->post[node] = post;
        }
    }
}

/* Gives the last loop that has lost all its ways out one of them back. */
static bool restore_an_exit(Graph *graph) {
    for (uint32_t node = graph->count; node-- > 0;) {
        const Op *op = &graph->ops[node];
        if (graph->post[node] == NO_PC && op->flow == FLOW_BRANCH && op->guard && !graph->needs_exit[node] &&
            leaves(graph, op->target - graph->entry) != leaves(graph, node + 1))
            return graph->needs_exit[node] = true;
    }
    return false;
}

static void mark_leaders(Graph *graph) {
    for (Op *op = graph->ops; op + 1 < graph->ops + graph->count; op++) {
        if (op->flow != FLOW_NEXT && op->flow != FLOW_COLLECTIVE && op->flow != FLOW_BARRIER)
            op[1].flags |= FLAG_LEADER;
        if (op->flow == FLOW_BRANCH)
            graph->ops[op->target - graph->entry].flags |= FLAG_LEADER;
        const uint32_t *table = op->flow == FLOW_TABLE ? &graph->program->tables.items[op->target] : NULL;
        for (uint32_t i = 1; table && i <= table[0]; i++)
            graph->ops[table[i] - graph->entry].flags |= FLAG_LEADER;
    }
}

static bool is_predicated(const Graph *graph, const Op *branch) {
    const Op *target = &graph->ops[branch->target - graph->entry];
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

Status analyze_flow(Program *program, const Function *function) {
    Graph graph = {program, program->ops.items + function->entry, function->entry,
                   .count = function->end - function->entry};
    graph.post = calloc(graph.count + 1, sizeof *graph.post);
    graph.marks = calloc(graph.count + 1, sizeof *graph.marks);
    graph.needs_exit = calloc(graph.count + 1, sizeof *graph.needs_exit);
    bool allocated = graph.post && graph.marks && graph.needs_exit;
    if (allocated) {
        mark_leaders(&graph);
        do
            iterate(&graph);
        while (restore_an_exit(&graph));
        for (uint32_t node = 0; node < graph.count; node++) {
            Op *op = &graph.ops[node];
            op->join = graph.post[node] < graph.count ? graph.post[node] + graph.entry : NO_PC;
            op->flags |= op->flow == FLOW_BRANCH && is_predicated(&graph, op) ? FLAG_PREDICATED : 0;
        }
    }
    free(graph.post);
    free(graph.marks);
    free(graph.needs_exit);
    return allocated ? STATUS_OK : fail_no_memory();
}
