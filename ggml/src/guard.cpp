// Catches exceptions and failed assertions before they reach Rust, and captures ggml's log.

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

// llama-cpp-sys-2 does not export its headers, so ggml's pointers are untyped here.
using Pointer = void *;
using AbortCallback = void (*)(const char *);

extern "C" {
AbortCallback ggml_set_abort_callback(AbortCallback);
void ggml_log_set(void (*)(int, const char *, void *), void *);
}

namespace {

constexpr int ERROR_LEVEL = 4;

thread_local bool is_guarded = false;
thread_local bool has_thrown = false;
thread_local char error_message[512];

// Keeps only the first error, because later ones are its consequences.
void record_error(const char *text) {
  if (error_message[0] == '\0') std::snprintf(error_message, sizeof error_message, "%s", text);
}

void install_callbacks() {
#ifdef __APPLE__
  // With residency sets, Metal's back end aborts at exit if any tensor is still alive.
  setenv("GGML_METAL_NO_RESIDENCY", "1", 0);
#endif
  // ggml aborts when this callback returns. Its CUDA backend reports every driver error here.
  ggml_set_abort_callback([](const char *message) {
    if (is_guarded) throw std::runtime_error(message);
    std::fputs(message, stderr);
  });
  ggml_log_set([](int level, const char *text, void *) { if (level == ERROR_LEVEL) record_error(text); }, nullptr);
}

struct GuardScope {
  GuardScope() { is_guarded = true; }
  ~GuardScope() { is_guarded = false; }
};

template <class Call> auto call_guarded(Call call) noexcept -> decltype(call()) {
  [[maybe_unused]] static const bool is_installed = (install_callbacks(), true);
  try {
    GuardScope scope;
    return call();
  } catch (const std::exception &exception) {
    record_error(exception.what());
  } catch (...) {
    record_error("an unknown exception");
  }
  has_thrown = true;
  return decltype(call())();
}

} // namespace

extern "C" void guard_reset() noexcept {
  has_thrown = false;
  error_message[0] = '\0';
}
extern "C" bool guard_has_thrown() noexcept { return has_thrown; }
extern "C" const char *guard_error_message() noexcept { return error_message; }

#define GUARD(Result, name, parameters, arguments)           \
  extern "C" Result ggml_##name parameters;                  \
  extern "C" Result guarded_##name parameters noexcept {     \
    return call_guarded([&] { return ggml_##name arguments; });     \
  }

GUARD(size_t, backend_dev_count, (), ())
GUARD(void, backend_dev_get_props, (Pointer device, Pointer properties), (device, properties))
GUARD(Pointer, backend_dev_init, (Pointer device, const char *options), (device, options))
GUARD(Pointer, backend_dev_buffer_type, (Pointer device), (device))
GUARD(bool, backend_dev_supports_op, (Pointer device, Pointer node), (device, node))
GUARD(Pointer, backend_dev_buffer_from_host_ptr, (Pointer device, Pointer data, size_t size, size_t largest),
      (device, data, size, largest))
GUARD(Pointer, backend_alloc_ctx_tensors_from_buft, (Pointer context, Pointer memory), (context, memory))
GUARD(int, backend_tensor_alloc, (Pointer buffer, Pointer tensor, Pointer address), (buffer, tensor, address))
GUARD(void, backend_buffer_clear, (Pointer buffer, uint8_t info), (buffer, info))
GUARD(void, backend_tensor_set, (Pointer tensor, const void *data, size_t offset, size_t size),
      (tensor, data, offset, size))
GUARD(void, backend_tensor_get, (Pointer tensor, Pointer data, size_t offset, size_t size),
      (tensor, data, offset, size))
GUARD(bool, gallocr_alloc_graph, (Pointer allocator, Pointer graph), (allocator, graph))
GUARD(int, backend_graph_compute_async, (Pointer backend, Pointer graph), (backend, graph))
GUARD(void, backend_synchronize, (Pointer backend), (backend))
GUARD(void, gallocr_free, (Pointer allocator), (allocator))
GUARD(void, backend_buffer_free, (Pointer buffer), (buffer))
GUARD(void, backend_free, (Pointer backend), (backend))
