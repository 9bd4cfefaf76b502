/* cuBLASLt's product, with its descriptors. It has one algorithm, which needs no workspace. */
#include "runtime/libraries/cublas.h"

/* The bits of an epilogue. */
enum { PLAIN = 1, RELU = 2, BIAS = 4, GELU = 32, GELU_GRADIENT = 64, AUXILIARY = 128 };
enum { BY_COLUMNS, BY_ROWS, TYPE_OF_D = -1 };

typedef struct {
    int32_t type, order, batches;
    uint64_t rows, columns;
    int64_t step, batch_step;
} Layout;

typedef struct {
    int32_t compute, factor_type, pointer_mode, a_operation, b_operation, epilogue, bias_type, sm_count;
    uint64_t bias, inputs;
    int64_t bias_batch_step, inputs_step, inputs_batch_step;
    int8_t is_fast;
} Product;

typedef struct {
    uint64_t workspace_bytes, kinds;
    uint32_t search, reductions, alignments[4];
    float waves;
} Preference;

typedef struct {
    uint64_t algorithm[8];
    size_t workspace_bytes;
    BlasStatus status;
    float waves;
    int reserved[4];
} Choice;

/* By an attribute's number. Each list ends with one that has no bytes. */
typedef struct {
    int number;
    size_t offset, bytes;
} Attribute;

#define FIELD(Type, name) offsetof(Type, name), sizeof(((Type *)0)->name)

static const Attribute of_layouts[] = {
    {0, FIELD(Layout, type)},       {1, FIELD(Layout, order)},
    {2, FIELD(Layout, rows)},       {3, FIELD(Layout, columns)},
    {4, FIELD(Layout, step)},       {5, FIELD(Layout, batches)},
    {6, FIELD(Layout, batch_step)}, {0},
};

static const Attribute of_products[] = {
    {0, FIELD(Product, compute)},
    {1, FIELD(Product, factor_type)},
    {2, FIELD(Product, pointer_mode)},
    {3, FIELD(Product, a_operation)},
    {4, FIELD(Product, b_operation)},
    {7, FIELD(Product, epilogue)},
    {8, FIELD(Product, bias)},
    {10, FIELD(Product, bias_batch_step)},
    {11, FIELD(Product, inputs)},
    {12, FIELD(Product, inputs_step)},
    {13, FIELD(Product, inputs_batch_step)},
    {15, FIELD(Product, sm_count)},
    {25, FIELD(Product, is_fast)},
    {26, FIELD(Product, bias_type)},
    {0},
};

static const Attribute of_preferences[] = {
    {0, FIELD(Preference, search)},        {1, FIELD(Preference, workspace_bytes)},
    {3, FIELD(Preference, reductions)},    {5, FIELD(Preference, alignments[0])},
    {6, FIELD(Preference, alignments[1])}, {7, FIELD(Preference, alignments[2])},
    {8, FIELD(Preference, alignments[3])}, {9, FIELD(Preference, waves)},
    {12, FIELD(Preference, kinds)},        {0},
};

static const Attribute *find_attribute(const Attribute *list, int number) {
    while (list->bytes && list->number != number)
        list++;
    return list;
}

#define OTHER_ATTRIBUTES "this attribute; it has none for scales, planes or triangles"

static BlasStatus set_attribute(void *object, const Attribute *attribute, const void *value, size_t bytes) {
    BLAS_REQUIRE(attribute->bytes, blas_lack(OTHER_ATTRIBUTES));
    BLAS_REQUIRE(object && value && bytes == attribute->bytes, BLAS_INVALID_VALUE);
    memcpy((char *)object + attribute->offset, value, bytes);
    return BLAS_SUCCESS;
}

/* Without room, it only gives the size. */
static BlasStatus get_attribute(const void *object, const Attribute *attribute, void *value, size_t bytes,
                                size_t *written) {
    BLAS_REQUIRE(attribute->bytes, blas_lack(OTHER_ATTRIBUTES));
    BLAS_REQUIRE(object && (bytes ? value && bytes == attribute->bytes : written != NULL),
                 BLAS_INVALID_VALUE);
    if (written)
        *written = attribute->bytes;
    if (bytes)
        memcpy(value, (const char *)object + attribute->offset, bytes);
    return BLAS_SUCCESS;
}

static BlasStatus create(void *result, const void *first, size_t bytes) {
    BLAS_CHECK(blas_create(result, bytes));
    memcpy(*(void **)result, first, bytes);
    return BLAS_SUCCESS;
}

/* It must have so many rows and columns after its operation. */
static BlasStatus read_layout(const Layout *layout, const void *pointer, int operation, int64_t rows,
                              int64_t columns, int64_t batches, Matrix *matrix) {
    BLAS_VALID((unsigned)operation <= OPERATION_CONJUGATED, "TRANSA or TRANSB is no operation");
    BLAS_REQUIRE((unsigned)layout->order <= BY_ROWS, blas_lack("the tiled orders of matrices"));
    BLAS_VALID(layout->rows <= INT32_MAX && layout->columns <= INT32_MAX &&
                   (int64_t)layout->rows == (operation ? columns : rows) &&
                   (int64_t)layout->columns == (operation ? rows : columns) && layout->batches == batches &&
                   batches > 0,
               "the sizes or the batch counts of the layouts do not fit each other");
    BLAS_VALID(layout->step >= (int64_t)(layout->order == BY_ROWS ? layout->columns : layout->rows),
               "a layout's leading dimension is too small");
    *matrix = (Matrix){PLACE_DEVICE, .address = (uintptr_t)pointer, 1, layout->step, layout->batch_step};
    if ((layout->order == BY_ROWS) != (operation != OPERATION_PLAIN))
        *matrix = transposed(*matrix);
    return blas_type((cudaDataType)layout->type, &matrix->type);
}

static BlasStatus read_epilogue(const Product *product, const Layout *d, Routine *routine) {
    int rest = product->epilogue & ~BIAS;
    bool is_gradient = product->epilogue == (GELU_GRADIENT | AUXILIARY);
    BLAS_REQUIRE(product->epilogue == PLAIN || product->epilogue == BIAS || rest == RELU ||
                     (rest & ~AUXILIARY) == GELU || is_gradient,
                 blas_lack("epilogues other than bias, ReLU, GELU and its gradient"));
    BLAS_REQUIRE(product->epilogue == PLAIN || d->order == BY_COLUMNS, BLAS_NOT_SUPPORTED);
    routine->finish = is_gradient    ? FINISH_GELU_GRADIENT
                      : rest & GELU  ? FINISH_GELU
                      : rest == RELU ? FINISH_RELU
                                     : FINISH_NONE;
    if (rest & AUXILIARY) {
        BLAS_VALID(product->inputs_step >= routine->m, "EPILOGUE_AUX_LD is less than the rows of D");
        routine->inputs = (Matrix){PLACE_DEVICE,         routine->d.type,           product->inputs, 1,
                                   product->inputs_step, product->inputs_batch_step};
    }
    if (!(product->epilogue & BIAS))
        return BLAS_SUCCESS;
    routine->bias = (Matrix){PLACE_DEVICE, routine->d.type, product->bias, 1, 0, product->bias_batch_step};
    return product->bias_type == TYPE_OF_D ? BLAS_SUCCESS
                                           : blas_type((cudaDataType)product->bias_type, &routine->bias.type);
}

/* Both lists are of A, B, C and D. */
static BlasStatus plan(const Product *product, const Layout *const layouts[4], const void *const pointers[4],
                       Routine *routine) {
    const Layout *a = layouts[0], *d = layouts[3];
    BLAS_VALID(product && a && layouts[1] && layouts[2] && d, "a descriptor is NULL");
    int64_t m = (int64_t)d->rows, n = (int64_t)d->columns, batches = d->batches;
    int64_t k = (int64_t)(product->a_operation ? a->rows : a->columns);
    *routine = (Routine){.formula = FORMULA_PRODUCT, .m = m, .n = n, .k = k, .batches = batches};
    BLAS_CHECK(read_layout(a, pointers[0], product->a_operation, m, k, batches, &routine->a));
    BLAS_CHECK(read_layout(layouts[1], pointers[1], product->b_operation, k, n, batches, &routine->b));
    BLAS_CHECK(read_layout(layouts[2], pointers[2], OPERATION_PLAIN, m, n, batches, &routine->c));
    BLAS_CHECK(read_layout(d, pointers[3], OPERATION_PLAIN, m, n, batches, &routine->d));
    BLAS_CHECK(blas_choose_grade(routine, product->compute, false));
    ElementType factor_type;
    BLAS_CHECK(blas_type((cudaDataType)product->factor_type, &factor_type));
    BLAS_VALID(factor_type == routine->factor_type, "the scale type does not go with the compute type");
    BLAS_REQUIRE((unsigned)product->pointer_mode <= POINTERS_ON_DEVICE, blas_lack("vectors of factors"));
    return read_epilogue(product, d, routine);
}

static BlasStatus choose(const Product *product, const Layout *const layouts[4], int wanted, Choice *choices,
                         int *count) {
    Routine routine;
    BLAS_REQUIRE(wanted > 0 && choices && count, BLAS_INVALID_VALUE);
    *count = 0;
    BLAS_CHECK(plan(product, layouts, (const void *[4]){0}, &routine));
    choices[(*count)++] = (Choice){.status = BLAS_SUCCESS, .waves = 1};
    return BLAS_SUCCESS;
}

/* An epilogue must have the pointers that it uses, and with ReLU or GELU no others. */
static BlasStatus check_pointers(const Product *product) {
    int epilogue = product->epilogue;
    BLAS_VALID(!product->bias == !(epilogue & BIAS),
               "BIAS_POINTER must be set for an epilogue with a bias, and for no other");
    if (epilogue & GELU_GRADIENT)
        BLAS_VALID(product->inputs, "EPILOGUE_AUX_POINTER is NULL");
    if (!(epilogue & (RELU | GELU)) || !product->inputs == !(epilogue & AUXILIARY))
        return BLAS_SUCCESS;
    blas_tell("EPILOGUE_AUX_POINTER must be set for an epilogue with that output, and for no other");
    return BLAS_NOT_SUPPORTED;
}

static BlasStatus multiply(const Product *product, const Layout *const layouts[4],
                           const void *const pointers[4], const void *alpha, const void *beta,
                           cudaStream_t stream) {
    Routine routine;
    BLAS_CHECK(plan(product, layouts, pointers, &routine));
    BLAS_CHECK(check_pointers(product));
    BLAS_VALID(beta, "beta is NULL");
    BLAS_CHECK(blas_set_factors(&routine, product->pointer_mode, alpha, beta));
    return blas_submit(stream, routine);
}

#define UNUSED __attribute__((unused))
/* clang-format off */
#define DESCRIPTOR(name, attributes)                                                                         \
    BLAS_API(name##Destroy, , (void *object), blas_destroy(object))                                          \
    BLAS_API(name##SetAttribute, , (void *object, int number, const void *value, size_t bytes),              \
             set_attribute(object, find_attribute(attributes, number), value, bytes))                        \
    BLAS_API(name##GetAttribute, , (void *object, int number, void *value, size_t bytes, size_t *written),   \
             get_attribute(object, find_attribute(attributes, number), value, bytes, written))

DESCRIPTOR(cublasLtMatrixLayout, of_layouts)
DESCRIPTOR(cublasLtMatmulDesc, of_products)
DESCRIPTOR(cublasLtMatmulPreference, of_preferences)

BLAS_API(cublasLtCreate, , (Blas **blas), blas_create(blas, sizeof **blas))
BLAS_API(cublasLtDestroy, , (Blas *blas), blas ? blas_destroy(blas) : BLAS_NOT_INITIALIZED)
BLAS_API(cublasLtMatrixLayoutCreate, ,
         (Layout **layout, int type, uint64_t rows, uint64_t columns, int64_t step),
         create(layout, &(Layout){type, BY_COLUMNS, 1, rows, columns, step, 0}, sizeof **layout))
BLAS_API(cublasLtMatmulDescCreate, , (Product **product, int compute, int factor_type),
         create(product, &(Product){compute, factor_type, .epilogue = PLAIN, TYPE_OF_D}, sizeof **product))
BLAS_API(cublasLtMatmulPreferenceCreate, , (Preference **preference),
         create(preference, &(Preference){.kinds = UINT64_MAX, 0, 7, {256, 256, 256, 256}},
                sizeof **preference))
BLAS_API(cublasLtMatmulAlgoGetHeuristic, ,
         (const Blas *blas, const Product *product, const Layout *a, const Layout *b, const Layout *c,
          const Layout *d, const Preference *preference UNUSED, int wanted, Choice *choices, int *count),
         blas ? choose(product, (const Layout *[]){a, b, c, d}, wanted, choices, count)
              : BLAS_NOT_INITIALIZED)
BLAS_API(cublasLtMatmul, ,
         (const Blas *blas, const Product *product, const void *alpha, const void *a, const Layout *a_layout,
          const void *b, const Layout *b_layout, const void *beta, const void *c, const Layout *c_layout,
          void *d, const Layout *d_layout, const void *algorithm UNUSED, void *workspace UNUSED,
          size_t workspace_bytes UNUSED, cudaStream_t stream),
         blas ? multiply(product, (const Layout *[]){a_layout, b_layout, c_layout, d_layout},
                         (const void *[]){a, b, c, d}, alpha, beta, stream)
              : BLAS_NOT_INITIALIZED)
/* clang-format on */
