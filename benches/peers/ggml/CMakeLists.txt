# Builds ggml's CPU back end for AVX2 alone, with a program that times its matrix multiplications.
cmake_minimum_required(VERSION 3.14)
project(ggml_matmuls C CXX)

set(CMAKE_BUILD_TYPE Release)
set(BUILD_SHARED_LIBS OFF CACHE BOOL "")
set(GGML_NATIVE OFF CACHE BOOL "")
foreach(feature SSE42 AVX AVX2 BMI2 FMA F16C LLAMAFILE CPU_REPACK)
  set(GGML_${feature} ON CACHE BOOL "")
endforeach()
add_subdirectory(${GGML_SOURCE} ggml EXCLUDE_FROM_ALL)

add_executable(ggml_matmuls matmuls.c)
target_link_libraries(ggml_matmuls ggml)
