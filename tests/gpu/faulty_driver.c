// A Vulkan driver that forwards every call to REAL_DRIVER and injects faults:
// LOSE_AFTER=N: reports a lost device after N submissions.
// SKIP_EVERY=N: skips every Nth shader, which corrupts the results without an error.

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

static PFN_vkGetDeviceProcAddr real_lookup;
static PFN_vkQueueSubmit real_submit;
static PFN_vkCmdDispatch real_dispatch;

static void *load_real_symbol(const char *name) { return dlsym(dlopen(getenv("REAL_DRIVER"), RTLD_NOW), name); }

static long read_env_number(const char *name) { return getenv(name) ? atol(getenv(name)) : 0; }

static VkResult faulty_submit(VkQueue queue, uint32_t count, const VkSubmitInfo *submits, VkFence fence) {
  static long call_count;
  long limit = read_env_number("LOSE_AFTER");
  return limit && ++call_count > limit ? VK_ERROR_DEVICE_LOST : real_submit(queue, count, submits, fence);
}

static void faulty_dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  static long call_count;
  long period = read_env_number("SKIP_EVERY");
  if (!period || ++call_count % period) real_dispatch(commands, x, y, z);
}

static PFN_vkVoidFunction faulty_lookup(VkDevice device, const char *name) {
  PFN_vkVoidFunction function = real_lookup(device, name);
  if (!strcmp(name, "vkQueueSubmit")) return real_submit = (void *)function, (void *)faulty_submit;
  if (!strcmp(name, "vkCmdDispatch")) return real_dispatch = (void *)function, (void *)faulty_dispatch;
  return function;
}

PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char *name) {
  PFN_vkGetInstanceProcAddr real_function = load_real_symbol("vk_icdGetInstanceProcAddr");
  PFN_vkVoidFunction function = real_function(instance, name);
  if (function && !strcmp(name, "vkGetDeviceProcAddr")) return real_lookup = (void *)function, (void *)faulty_lookup;
  return function;
}
