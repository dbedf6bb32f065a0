# llama-cpp-sys-2 builds all of llama.cpp, with kernels for every operation and weight type. This
# file restricts the build to what sidetalk-ggml can call, and removes the dependency on cuBLAS.
# .cargo/config.toml names it. A build without it works too, but is far slower and larger.
#
# The edits apply to a copy of ggml in the build directory, and match the pinned version only.
# After changing them, run `cargo clean --package llama-cpp-sys-2`.
if(NOT PROJECT_NAME STREQUAL "llama.cpp")
  return()
endif()

function(sidetalk_empty_llama)
  file(WRITE "${CMAKE_BINARY_DIR}/empty.c" "int llama_is_empty;\n")
  set_target_properties(llama PROPERTIES SOURCES "${CMAKE_BINARY_DIR}/empty.c" UNITY_BUILD OFF)
endfunction()

# Replaces each match of `pattern` in the file at `path`, and fails if there is none.
function(sidetalk_replace path pattern replacement)
  file(READ "${path}" original)
  string(REGEX REPLACE "${pattern}" "${replacement}" edited "${original}")
  if(edited STREQUAL original)
    message(FATAL_ERROR "${path} does not match ${pattern}")
  endif()
  file(WRITE "${path}" "${edited}")
endfunction()

function(sidetalk_trim_cuda directory)
  # A call to a removed kernel fails an assertion, which the guard returns as an error.
  file(APPEND "${directory}/common.cuh" "\n#define REMOVED(...) GGML_ABORT(\"the kernel was removed from this build\")\n")

  foreach(operation acc add-id arange col2im-1d conv-transpose-1d conv2d conv2d-dw conv2d-transpose conv3d
      count-equal cross-entropy-loss cumsum diag diagmask dsv4-hc gated_delta_net gla im2col mean
      moe-weighted-reduction opt-step-adamw opt-step-sgd out-prod pad pad_reflect_1d pool1d roll rope set snake
      softcap solve_tri ssm-conv ssm-scan sum tri tsembd upscale wkv)
    file(REMOVE "${directory}/${operation}.cu")
    file(READ "${directory}/${operation}.cuh" header)
    string(REGEX MATCHALL "ggml_cuda_[a-z0-9_]+\\(" functions "${header}")
    string(REPLACE "(" "" functions "${functions}")
    list(JOIN functions "|" functions)
    sidetalk_replace("${directory}/ggml-cuda.cu" " (${functions})\\(" " REMOVED(")
  endforeach()

  # Quantized products keep Q4_0 and Q8_0. Float products keep only the matrix-vector kernel.
  set(other_type "GGML_TYPE_(Q[12356]_[01K]|Q4_[1K]|IQ[A-Z0-9_]+|MXFP4|NVFP4)")
  sidetalk_replace("${directory}/mmq.cu" "mul_mat_q_case<${other_type}[^>]*>" "REMOVED")
  sidetalk_replace("${directory}/mmvq.cu" "mul_mat_vec_q_switch_ncols_dst<${other_type}>[ \r\n]*" "REMOVED")
  sidetalk_replace("${directory}/ggml-cuda.cu" " (ggml_cuda_mul_mat_f|ggml_cuda_mul_mat_cublas)\\(ctx" " REMOVED(ctx")
  sidetalk_replace("${directory}/ggml-cuda.cu" "CUBLAS_CHECK\\(cublasDestroy" "REMOVED(cublasDestroy")
  sidetalk_replace("${directory}/mmf.cu" "mul_mat_f_switch_rows_per_block<[a-z_0-9]+>" "REMOVED")

  # Fused attention keeps heads of 64 channels, without grouped queries.
  set(other_size " *([1-57-9][0-9]+), *[0-9]+")
  sidetalk_replace("${directory}/fattn-tile.cu" "ggml_cuda_flash_attn_ext_tile_case<${other_size}>" "REMOVED")
  sidetalk_replace("${directory}/fattn.cu"
    "ggml_cuda_flash_attn_ext_mma_f16_switch_ncols[12]<(${other_size}[^>]*|DKQ, DV, [248])>" "REMOVED")
  sidetalk_replace("${directory}/fattn.cu" "FATTN_VEC_CASE\\((128|256), type_K_case, type_V_case\\)" "")

  file(GLOB instances "${directory}/template-instances/*.cu")
  foreach(instance ${instances})
    if(instance MATCHES "(ncols2_1|vec-instance-f16-f16)\\.cu$")
      sidetalk_replace("${instance}" "DECL_FATTN_[A-Z0-9_]+\\(([1-57-9][0-9]+),[^\n]*" "")
    elseif(NOT instance MATCHES "(mmq-instance-q[48]_0|dkq64-dv64)\\.cu$")
      file(REMOVE "${instance}")
    endif()
  endforeach()

  # ggml drops a captured graph after 10 idle seconds, which is shorter than a pause in a chat.
  sidetalk_replace("${directory}/common.cuh" "last_used_time >= 10'000'000" "last_used_time >= 3600'000'000")

  # llama-cpp-sys-2 links these archives by name, and searches the installation prefix first.
  if(NOT WIN32)
    find_package(CUDAToolkit REQUIRED)
    file(CREATE_LINK "${CUDA_cudart_static_LIBRARY}" "${CMAKE_INSTALL_PREFIX}/libcudart_static.a" SYMBOLIC)
    foreach(library cublas_static cublasLt_static culibos)
      file(WRITE "${CMAKE_INSTALL_PREFIX}/lib${library}.a" "!<arch>\n")
    endforeach()
  endif()
endfunction()

# A removed shader becomes a placeholder. ggml loads each shader on first use, which then fails.
function(sidetalk_trim_vulkan directory)
  set(types "q[1256]_[01]|q4_1|q._k|iq[1-4]|tq[12]|fp4|bf16")
  set(operations "_id_|^conv|im2col|rope|ssm_|wkv|gated_|dsv4|indexer|opt_step|glu|_back|solve_tri|cross_entropy")
  sidetalk_replace("${directory}/vulkan-shaders/vulkan-shaders-gen.cpp" "#include <iostream>" "\\0\n#include <regex>")
  sidetalk_replace("${directory}/vulkan-shaders/vulkan-shaders-gen.cpp" "compile_count_guard slot = acquire_compile_slot" "
    if (std::regex_search(name, std::regex(\"${types}|${operations}\"))) {
        write_binary_file(out_path, \"none\");
        std::lock_guard<std::mutex> guard(lock);
        shader_fnames.emplace_back(name, out_path);
        return;
    }
    \\0")
  sidetalk_replace("${directory}/ggml-vulkan.cpp" "vk::ShaderModuleCreateInfo shader_module_create_info"
    "if (spv_size == 4) GGML_ABORT(\"the shader %s was removed from this build\", pipeline->name.c_str());\n    \\0")
endfunction()

cmake_language(DEFER CALL sidetalk_empty_llama)
if(GGML_CUDA OR GGML_VULKAN)
  set(copy "${CMAKE_BINARY_DIR}/trimmed/ggml")
  file(REMOVE_RECURSE "${copy}")
  file(COPY "${CMAKE_SOURCE_DIR}/ggml/" DESTINATION "${copy}")
  if(GGML_CUDA)
    sidetalk_trim_cuda("${copy}/src/ggml-cuda")
  endif()
  if(GGML_VULKAN)
    sidetalk_trim_vulkan("${copy}/src/ggml-vulkan")
  endif()
  set(GGML_CUDA_FA ON CACHE BOOL "" FORCE)
  set(GGML_CUDA_GRAPHS ON CACHE BOOL "")
  set(GGML_CUDA_FORCE_MMQ ON CACHE BOOL "")
  set(GGML_CUDA_FA_QUANTS f16-f16 CACHE STRING "")
  # llama.cpp uses an existing ggml target instead of its own.
  add_subdirectory("${copy}" "${CMAKE_BINARY_DIR}/ggml")
endif()
