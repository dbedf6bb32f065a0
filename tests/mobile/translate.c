// Translates a message through the phone library's C ABI, as the generated Kotlin and Swift do.
// It includes no system header, so it compiles for both phones without an SDK.

#include "SidetalkFFI.h"

#define NATIVE(name) uniffi_sidetalk_bindings_fn_##name
// The literals use uniffi's serialization: big-endian integers, and strings after their length.
#define CREATE_BUFFER(literal) create_buffer(literal, sizeof literal - 1)

int sched_yield(void);

static _Atomic bool is_finished;
static uint8_t *result;

static RustBuffer create_buffer(const char *data, int32_t length) {
    RustCallStatus status = {0};
    ForeignBytes bytes = {length, (const uint8_t *)data};
    return ffi_sidetalk_bindings_rustbuffer_from_bytes(bytes, &status);
}

static void on_translations(uint64_t handle, RustBuffer list, void *output, RustCallStatus *status) {
    // The first translation's text follows the list's length, the status and its own length.
    result = list.data + 12;
    result[list.data[11]] = 0;
    is_finished = true;
}

static void on_error(uint64_t handle, RustBuffer error, void *output, RustCallStatus *status) {
    is_finished = true;
}

static void free_listener(uint64_t handle) {}

// Returns the German translation of a greeting, or null on failure.
const uint8_t *translate_greeting(const char *model_path, int32_t path_length) {
    static UniffiVTableCallbackInterfaceBatchListener listener = {
        .uniffiFree = free_listener, .onTranslations = on_translations, .onError = on_error};
    NATIVE(init_callback_vtable_batchlistener)(&listener);

    RustCallStatus status = {0};
    // Two threads, Device::Cpu and Placement::Whole.
    RustBuffer runtime_options = CREATE_BUFFER("\1\0\0\0\2" "\0\0\0\1" "\0\0\0\1");
    uint64_t translator = NATIVE(constructor_nativetranslator_from_path)(
        create_buffer(model_path, path_length), runtime_options, &status);
    if (status.code != 0) return 0;

    RustBuffer texts = CREATE_BUFFER("\0\0\0\1" "\0\0\0\15Good morning!");
    RustBuffer source = CREATE_BUFFER("\1\0\0\0\2en");
    RustBuffer targets = CREATE_BUFFER("\0\0\0\1" "\0\0\0\2de");
    // A beam of 1. The other options are zero or absent.
    RustBuffer options = CREATE_BUFFER("\0\0" "\0\0\0\1" "\0\0\0\0" "\0\0\0");
    // The call consumes a handle, and the translator must outlive it.
    uint64_t handle = NATIVE(clone_nativetranslator)(translator, &status);
    NATIVE(method_nativetranslator_submit_texts)(handle, texts, source, targets, options, 1, &status);
    while (status.code == 0 && !is_finished) sched_yield();
    return result;
}

int main(void) {
    return translate_greeting("starter.gguf", 12) == 0;
}
