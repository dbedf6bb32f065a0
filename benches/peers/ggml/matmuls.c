// Times one ggml matmul of each shape, with repacked weights where ggml has a kernel for them.
//
// usage: ggml_matmuls q8|q4 THREADS INPUTS OUTPUTS [INPUTS OUTPUTS ...]
// For each number of rows on standard input, it prints the milliseconds of one run.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "ggml-cpu.h"
#include "ggml.h"

static struct ggml_context *create_context(void) {
    return ggml_init((struct ggml_init_params){.mem_size = 16 << 20, .no_alloc = true});
}

static void discard_log_message(enum ggml_log_level level, const char *text, void *data) {}

static void fill_random(float *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) values[i] = (float)rand() / (float)RAND_MAX - 0.5f;
}

static void fill_weights(struct ggml_tensor *weights) {
    float *row = malloc(weights->ne[0] * sizeof(float));
    char *bytes = malloc(ggml_nbytes(weights));
    fill_random(row, weights->ne[0]);
    ggml_quantize_chunk(weights->type, row, bytes, 0, 1, weights->ne[0], NULL);
    for (int64_t i = 1; i < weights->ne[1]; i++) memcpy(bytes + i * weights->nb[1], bytes, weights->nb[1]);
    ggml_backend_tensor_set(weights, bytes, 0, ggml_nbytes(weights));
    free(bytes);
    free(row);
}

static ggml_backend_buffer_type_t get_repacking_buffer_type(ggml_backend_t backend) {
    ggml_backend_dev_t device = ggml_backend_get_device(backend);
    ggml_backend_dev_get_extra_bufts_t get_extra_buffer_types = (ggml_backend_dev_get_extra_bufts_t)
        ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device), "ggml_backend_dev_get_extra_bufts");
    return get_extra_buffer_types(device)[0];
}

static double time_matmuls(ggml_backend_t backend, struct ggml_context *model, int row_count) {
    struct ggml_context *context = create_context();
    struct ggml_cgraph *graph = ggml_new_graph(context);
    for (struct ggml_tensor *weights = ggml_get_first_tensor(model); weights; weights = ggml_get_next_tensor(model, weights)) {
        struct ggml_tensor *input = ggml_new_tensor_2d(context, GGML_TYPE_F32, weights->ne[0], row_count);
        ggml_build_forward_expand(graph, ggml_mul_mat(context, weights, input));
    }
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(context, backend);
    // Touch every page before timing, to exclude page faults.
    ggml_backend_buffer_clear(buffer, 0x3c);
    int64_t start = ggml_time_us();
    if (ggml_backend_graph_compute(backend, graph) != GGML_STATUS_SUCCESS) exit(1);
    double milliseconds = (double)(ggml_time_us() - start) / 1000;
    ggml_backend_buffer_free(buffer);
    ggml_free(context);
    return milliseconds;
}

int main(int argc, char **argv) {
    if (argc < 5) return 2;
    enum ggml_type type = strcmp(argv[1], "q4") == 0 ? GGML_TYPE_Q4_0 : GGML_TYPE_Q8_0;
    ggml_log_set(discard_log_message, NULL);
    ggml_backend_t backend = ggml_backend_cpu_init();
    ggml_backend_cpu_set_n_threads(backend, atoi(argv[2]));

    struct ggml_context *model = create_context();
    for (int i = 3; i + 1 < argc; i += 2) ggml_new_tensor_2d(model, type, atoi(argv[i]), atoi(argv[i + 1]));
    // On x86, ggml repacks Q4_0 but not Q8_0.
    ggml_backend_alloc_ctx_tensors_from_buft(
        model, type == GGML_TYPE_Q4_0 ? get_repacking_buffer_type(backend) : ggml_backend_cpu_buffer_type());
    for (struct ggml_tensor *weights = ggml_get_first_tensor(model); weights; weights = ggml_get_next_tensor(model, weights)) fill_weights(weights);

    for (int row_count; scanf("%d", &row_count) == 1;) {
        printf("%f\n", time_matmuls(backend, model, row_count));
        fflush(stdout);
    }
    return 0;
}
