// Checks cuBLAS, cuBLASLt and cuRAND against sums of small whole numbers, which every precision has exactly.
// With an argument it commits a bug instead, which only the simulator reports.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <curand.h>
#include <curand_kernel.h>

#include "checks.cuh"

// Every matrix has this leading dimension, and this distance between batches.
constexpr int M = 12, N = 8, K = 16, LD = 24, STRIDE = LD * LD, BATCHES = 3, ALL = STRIDE * BATCHES;
constexpr auto PLAIN = CUBLAS_OP_N, TURNED = CUBLAS_OP_T;

static cublasHandle_t blas;

static Values pattern(unsigned seed) {
    Values values;
    for (int i = 0; i < ALL; i++)
        values.push_back(int((seed = seed * 1664525 + 1013904223) >> 16) % 5 - 2);
    return values;
}

static const Values A = pattern(1), B = pattern(2), C = pattern(3);

static double at(const Values &matrix, bool is_turned, int batch, int row, int column) {
    return matrix[batch * STRIDE + (is_turned ? row * LD + column : column * LD + row)];
}

static Values product(bool turns_a, bool turns_b, double alpha, double beta, int batches = 1) {
    Values result = C;
    for (int batch = 0; batch < batches; batch++)
        for (int i = 0; i < M; i++)
            for (int j = 0; j < N; j++) {
                double sum = 0, &element = result[batch * STRIDE + j * LD + i];
                for (int l = 0; l < K; l++)
                    sum += at(A, turns_a, batch, i, l) * at(B, turns_b, batch, l, j);
                element = alpha * sum + beta * element;
            }
    return result;
}

template <class T> static T **listed(T *first) {
    return upload(std::vector<T *>{first + 2 * STRIDE, first, first + STRIDE});
}

template <class T, class Gemm, class Strided, class Batched>
static void products(Gemm gemm, Strided strided, Batched batched) {
    T *a = upload_as<T>(A), *b = upload_as<T>(B), *c, alpha = 2.0f, beta = -1.0f;
    for (auto a_way : {PLAIN, TURNED})
        for (auto b_way : {PLAIN, TURNED}) {
            WORKS(gemm(blas, a_way, b_way, M, N, K, &alpha, a, LD, b, LD, &beta, c = upload_as<T>(C), LD));
            HOLDS(download(c, ALL) == product(a_way, b_way, 2, -1));
        }
    WORKS(strided(blas, TURNED, PLAIN, M, N, K, &alpha, a, LD, STRIDE, b, LD, STRIDE, &beta,
                  c = upload_as<T>(C), LD, STRIDE, BATCHES));
    HOLDS(download(c, ALL) == product(true, false, 2, -1, BATCHES));
    WORKS(batched(blas, PLAIN, TURNED, M, N, K, &alpha, listed(a), LD, listed(b), LD, &beta,
                  listed(c = upload_as<T>(C)), LD, BATCHES));
    HOLDS(download(c, ALL) == product(false, true, 2, -1, BATCHES));
}

template <class In, class Out, class Factor>
static void mixed(cudaDataType in, cudaDataType out, cublasComputeType_t compute) {
    In *a = upload_as<In>(A), *b = upload_as<In>(B);
    Out *c = upload_as<Out>(C);
    Factor one = 1;
    WORKS(cublasGemmEx(blas, TURNED, PLAIN, M, N, K, &one, a, in, LD, b, in, LD, &one, c, out, LD, compute,
                       CUBLAS_GEMM_DEFAULT));
    HOLDS(download(c, ALL) == product(true, false, 1, 1));
    WORKS(cublasGemmStridedBatchedEx(blas, TURNED, PLAIN, M, N, K, &one, a, in, LD, STRIDE, b, in, LD, STRIDE,
                                     &one, c = upload_as<Out>(C), out, LD, STRIDE, BATCHES, compute,
                                     CUBLAS_GEMM_DEFAULT));
    HOLDS(download(c, ALL) == product(true, false, 1, 1, BATCHES));
}

static void edges() {
    float *a = upload_as<float>(A), *b = upload_as<float>(B), *c, one = 1, two = 2, zero = 0;
    float *garbage = upload_as<float>(Values(ALL, NAN));
    WORKS(cublasSgemm(blas, PLAIN, PLAIN, M, N, 0, &one, a, LD, b, LD, &two, c = upload_as<float>(C), LD));
    HOLDS(download(c, ALL) == product(false, false, 0, 2));
    WORKS(cublasSgemm(blas, PLAIN, PLAIN, M, N, K, &one, a, LD, b, LD, &zero, garbage, LD));
    HOLDS(download(garbage, 1)[0] == product(false, false, 1, 0)[0]);
    WORKS(cublasSgemm(blas, PLAIN, PLAIN, 0, N, K, &one, a, LD, b, LD, &one, c, LD));
    GIVES(CUBLAS_STATUS_INVALID_VALUE,
          cublasSgemm(blas, PLAIN, PLAIN, M, N, K, &one, a, M - 1, b, LD, &one, c, LD));
    GIVES(CUBLAS_STATUS_INVALID_VALUE,
          cublasSgemm(blas, TURNED, PLAIN, M, N, K, &one, a, M, b, LD, &one, c, LD));
    GIVES(CUBLAS_STATUS_INVALID_VALUE,
          cublasSgemm(blas, PLAIN, PLAIN, M, -1, K, &one, a, LD, b, LD, &one, c, LD));
    GIVES(CUBLAS_STATUS_NOT_INITIALIZED,
          cublasSgemm(nullptr, PLAIN, PLAIN, M, N, K, &one, a, LD, b, LD, &one, c, LD));
    GIVES(CUBLAS_STATUS_NOT_SUPPORTED,
          cublasGemmEx(blas, PLAIN, PLAIN, M, N, K, &one, a, CUDA_R_32F, LD, b, CUDA_R_16F, LD, &one, c,
                       CUDA_R_32F, LD, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    HOLDS(strcmp(cublasGetStatusName(CUBLAS_STATUS_INVALID_VALUE), "CUBLAS_STATUS_INVALID_VALUE") == 0);

    WORKS(cublasSgeam(blas, TURNED, PLAIN, M, N, &two, a, LD, &one, b, LD, c = upload_as<float>(C), LD));
    Values sum = C;
    for (int i = 0; i < M * N; i++)
        sum[i / M * LD + i % M] = 2 * at(A, true, 0, i % M, i / M) + at(B, false, 0, i % M, i / M);
    HOLDS(download(c, ALL) == sum);
}

static void vectors() {
    float *x = upload_as<float>({1, -7, 2, 7, -2, 0}), *y = upload_as<float>({10, 20, 30}), two = 2, one = 1,
          found;
    int position;
    WORKS(cublasSaxpy(blas, 3, &two, x, 2, y, 1));
    HOLDS(download(y, 3) == Values{12, 24, 26});
    WORKS(cublasSaxpy(blas, 3, &one, x, -1, y, 1));
    HOLDS(download(y, 3) == Values{14, 17, 27});
    WORKS(cublasSscal(blas, 2, &two, y, 2));
    HOLDS(download(y, 3) == Values{28, 17, 54});
    WORKS(cublasScopy(blas, 3, x, 2, y, -1));
    HOLDS(download(y, 3) == Values{-2, 2, 1});
    HOLDS(cublasSdot(blas, 3, x, 1, y, 1, &found) == 0 && found == -14);
    HOLDS(cublasSdot(blas, 0, x, 1, y, 1, &found) == 0 && found == 0);
    HOLDS(cublasSnrm2(blas, 3, x, 2, &found) == 0 && std::fabs(found - 3) < 1e-6);
    HOLDS(cublasSasum(blas, 6, x, 1, &found) == 0 && found == 19);
    HOLDS(cublasIsamax(blas, 6, x, 1, &position) == 0 && position == 2);
    HOLDS(cublasIsamin(blas, 6, x, 1, &position) == 0 && position == 6);

    double *matrix = upload_as<double>({1, 2, 3, 4, 5, 6}), *u = upload_as<double>({1, 0, -1}),
           *v = upload_as<double>({1, 2}), wide_one = 1, wide_two = 2;
    WORKS(cublasDgemv(blas, PLAIN, 2, 3, &wide_two, matrix, 2, u, 1, &wide_one, v, 1));
    HOLDS(download(v, 2) == Values{-7, -6});
    WORKS(cublasDgemv(blas, TURNED, 2, 3, &wide_one, matrix, 2, v, -1, &wide_one, u, 1));
    HOLDS(download(u, 3) == Values{-19, -46, -73});
    WORKS(cublasDger(blas, 2, 2, &wide_one, v, 1, v, -1, matrix, 3));
    HOLDS(download(matrix, 6) == Values{43, 38, 3, 53, 47, 6});

    float host[6] = {1, 2, 3, 4, 5, 6};
    WORKS(cublasSetVector(3, sizeof(float), host, 2, y, 1));
    HOLDS(download(y, 3) == Values{1, 3, 5});
    WORKS(cublasGetMatrix(2, 2, sizeof(float), x, 3, host, 2));
    HOLDS(Values(host, host + 5) == Values{1, -7, 7, -2, 5});
}

// The factor is read when the graph runs, and each launch adds again.
static void streams() {
    float *x = upload_as<float>({1, 2}), *y = upload_as<float>({0, 0}), *factor = upload_as<float>({0});
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    WORKS(cublasSetStream(blas, stream));
    WORKS(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
    WORKS(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    WORKS(cublasSdot(blas, 2, x, 1, x, 1, factor));
    WORKS(cublasSaxpy(blas, 2, factor, x, 1, y, 1));
    WORKS(cudaStreamEndCapture(stream, &graph));
    HOLDS(download(y, 2) == Values{0, 0});
    WORKS(cudaGraphInstantiate(&executable, graph));
    for (int i = 0; i < 1000; i++)
        cudaGraphLaunch(executable, stream);
    HOLDS(download(y, 2) == Values{5000, 10000});
    WORKS(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_HOST));
    WORKS(cublasSetStream(blas, nullptr));
}

// A product that is repeated must notice a new operand.
static void repeats() {
    float *a = upload_as<float>(B), *b = upload_as<float>(B), *c = upload_as<float>(C), one = 1, zero = 0;
    float *other = upload_as<float>(A);
    for (int i = 0; i <= 4000; i++) {
        if (i == 4000)
            cublasScopy(blas, ALL, other, 1, a, 1);
        cublasSgemm(blas, PLAIN, PLAIN, M, N, K, &one, a, LD, b, LD, &zero, c, LD);
    }
    HOLDS(download(c, ALL) == product(false, false, 1, 0));
}

static double gelu(double x) {
    return x / 2 * (1 + std::tanh(0.7978845608 * (x + 0.044715 * x * x * x)));
}

static void epilogues() {
    float *a = upload_as<float>(A), *b = upload_as<float>(B), *c = upload_as<float>(C),
          *bias = upload_as<float>(B);
    float *inputs = upload_as<float>(C), quarter = 0.25, one = 1;
    int64_t step = LD;
    cublasLtHandle_t light;
    cublasLtMatmulDesc_t operation;
    cublasLtMatmulPreference_t preference;
    cublasLtMatrixLayout_t of_a, of_b, of_c;
    WORKS(cublasLtCreate(&light));
    WORKS(cublasLtMatmulPreferenceCreate(&preference));
    WORKS(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    WORKS(cublasLtMatrixLayoutCreate(&of_a, CUDA_R_32F, K, M, LD));
    WORKS(cublasLtMatrixLayoutCreate(&of_b, CUDA_R_32F, K, N, LD));
    WORKS(cublasLtMatrixLayoutCreate(&of_c, CUDA_R_32F, M, N, LD));
    auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
        return cublasLtMatmulDescSetAttribute(operation, attribute, &value, sizeof value);
    };
    WORKS(set(CUBLASLT_MATMUL_DESC_TRANSA, TURNED));
    WORKS(set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, step));
    GIVES(CUBLAS_STATUS_INVALID_VALUE, set(CUBLASLT_MATMUL_DESC_TRANSB, step));
    Values before = product(true, false, 0.25, 1);
    for (auto epilogue : {CUBLASLT_EPILOGUE_DEFAULT, CUBLASLT_EPILOGUE_BIAS, CUBLASLT_EPILOGUE_RELU_BIAS,
                          CUBLASLT_EPILOGUE_GELU, CUBLASLT_EPILOGUE_GELU_AUX_BIAS, CUBLASLT_EPILOGUE_DGELU}) {
        cublasLtMatmulHeuristicResult_t choice;
        int count = 0;
        float *d = upload_as<float>(C);
        WORKS(set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue));
        WORKS(set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, epilogue & CUBLASLT_EPILOGUE_BIAS ? bias : nullptr));
        WORKS(set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER,
                  epilogue >= CUBLASLT_EPILOGUE_RELU_AUX ? inputs : nullptr));
        WORKS(cublasLtMatmulAlgoGetHeuristic(light, operation, of_a, of_b, of_c, of_c, preference, 1, &choice,
                                             &count));
        HOLDS(count == 1 && choice.state == CUBLAS_STATUS_SUCCESS);
        WORKS(cublasLtMatmul(light, operation, &quarter, a, of_a, b, of_b, &one, c, of_c, d, of_c,
                             &choice.algo, nullptr, 0, nullptr));
        Values expected = C;
        for (int i = 0; i < M * N; i++) {
            double plain = before[i / M * LD + i % M], biased = plain + B[i % M];
            double x = epilogue & CUBLASLT_EPILOGUE_BIAS ? biased : plain;
            expected[i / M * LD + i % M] = epilogue == CUBLASLT_EPILOGUE_DGELU
                                               ? x * (gelu(biased + 1e-4) - gelu(biased - 1e-4)) / 2e-4
                                           : epilogue & CUBLASLT_EPILOGUE_GELU ? gelu(x)
                                           : epilogue & CUBLASLT_EPILOGUE_RELU ? std::fmax(x, 0)
                                                                               : x;
        }
        HOLDS(are_close(download(d, ALL), expected, 0.01));
    }

    auto misuse = [&](cublasLtEpilogue_t epilogue, float *bias, float *inputs) {
        set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
        set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
        set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, inputs);
        return cublasLtMatmul(light, operation, &quarter, a, of_a, b, of_b, &one, c, of_c, c, of_c, nullptr,
                              nullptr, 0, nullptr);
    };
    GIVES(CUBLAS_STATUS_INVALID_VALUE, misuse(CUBLASLT_EPILOGUE_DEFAULT, bias, nullptr));
    GIVES(CUBLAS_STATUS_INVALID_VALUE, misuse(CUBLASLT_EPILOGUE_GELU_BIAS, nullptr, inputs));
    GIVES(CUBLAS_STATUS_NOT_SUPPORTED, misuse(CUBLASLT_EPILOGUE_RELU_BIAS, bias, inputs));
    GIVES(CUBLAS_STATUS_NOT_SUPPORTED, misuse(CUBLASLT_EPILOGUE_GELU, nullptr, inputs));
    GIVES(CUBLAS_STATUS_NOT_SUPPORTED, misuse(CUBLASLT_EPILOGUE_GELU_AUX, nullptr, nullptr));
    GIVES(CUBLAS_STATUS_INVALID_VALUE, misuse(CUBLASLT_EPILOGUE_DGELU, nullptr, nullptr));

    // Row by row, A's bytes are its transpose.
    int32_t by_rows = CUBLASLT_ORDER_ROW;
    WORKS(cublasLtMatrixLayoutDestroy(of_a));
    WORKS(cublasLtMatrixLayoutCreate(&of_a, CUDA_R_32F, M, K, LD));
    WORKS(cublasLtMatrixLayoutSetAttribute(of_a, CUBLASLT_MATRIX_LAYOUT_ORDER, &by_rows, sizeof by_rows));
    WORKS(set(CUBLASLT_MATMUL_DESC_TRANSA, PLAIN));
    WORKS(set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_DEFAULT));
    WORKS(set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, nullptr));
    WORKS(cublasLtMatmul(light, operation, &quarter, a, of_a, b, of_b, &one, c, of_c, c, of_c, nullptr,
                         nullptr, 0, nullptr));
    HOLDS(download(c, ALL) == before);
}

// The host API's default order gives the first number of each subsequence.
__global__ void draw(unsigned *numbers) {
    curandState state;
    curand_init(77, threadIdx.x, 0, &state);
    numbers[threadIdx.x] = curand(&state);
}

static void random_numbers() {
    unsigned *made = upload(std::vector<unsigned>(8)), *drawn = upload(std::vector<unsigned>(8));
    float *normal = upload(std::vector<float>(8)), host[8];
    curandGenerator_t generator, for_host;
    WORKS(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_XORWOW));
    WORKS(curandSetPseudoRandomGeneratorSeed(generator, 77));
    WORKS(curandGenerate(generator, made, 8));
    draw<<<1, 8>>>(drawn);
    HOLDS(download(made, 8) == download(drawn, 8));
    GIVES(CURAND_STATUS_LENGTH_NOT_MULTIPLE, curandGenerateNormal(generator, normal, 7, 0, 1));
    WORKS(curandDestroyGenerator(generator));
    WORKS(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10));
    WORKS(curandCreateGeneratorHost(&for_host, CURAND_RNG_PSEUDO_PHILOX4_32_10));
    WORKS(curandGenerateNormal(generator, normal, 8, 5, 2));
    WORKS(curandGenerateNormal(for_host, host, 8, 5, 2));
    HOLDS(are_close(download(normal, 8), Values(host, host + 8), 1e-4));
}

// In "apart", two streams write rows of one matrix that only interleave.
static void commit(const char *bug) {
    auto is = [&](const char *name) { return strcmp(bug, name) == 0; };
    float *a = upload_as<float>(A), *c = upload_as<float>(C), *fresh, host[ALL] = {}, one = 1;
    cudaMalloc(&fresh, sizeof host);
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    if (is("race") || is("apart")) {
        cublasSgemm(blas, PLAIN, PLAIN, M, N, K, &one, a, LD, a, LD, &one, c + (is("race") ? M - 1 : M), LD);
        cublasSetStream(blas, stream);
    }
    cublasSgemm(blas, PLAIN, PLAIN, M, N, K, &one, is("host") ? host : a, is("overrun") ? 1000 : LD, a, LD,
                &one, is("unwritten") ? fresh : c, LD);
    puts(cudaGetErrorName(cudaDeviceSynchronize()));
}

// Some of these names are overloaded.
#define CALLER(name) [](auto... arguments) { return name(arguments...); }
#define PRODUCTS(S, T)                                                                                       \
    products<T>(CALLER(cublas##S##gemm), CALLER(cublas##S##gemmStridedBatched),                              \
                CALLER(cublas##S##gemmBatched))

int main(int count, char **words) {
    WORKS(cublasCreate(&blas));
    if (count > 1)
        return commit(words[1]), 0;
    PRODUCTS(S, float);
    PRODUCTS(D, double);
    PRODUCTS(H, __half);
    mixed<__half, float, float>(CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F);
    mixed<__nv_bfloat16, __nv_bfloat16, float>(CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F);
    mixed<float, float, float>(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32);
    mixed<int8_t, int, int>(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I);
    edges();
    vectors();
    streams();
    repeats();
    epilogues();
    random_numbers();
    WORKS(cublasDestroy(blas));
    return conclude();
}
