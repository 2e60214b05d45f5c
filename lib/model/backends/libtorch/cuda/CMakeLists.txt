# This target needs little of the engine, so tests/gpu can build it without the rest.
set(lib ${CMAKE_CURRENT_SOURCE_DIR}/../../../..)
add_library(viva_cuda STATIC cuda_predictor.cc upload.cc)
target_include_directories(viva_cuda PUBLIC ${lib} ${lib}/../include)
target_link_libraries(viva_cuda PUBLIC torch)
if(CMAKE_CUDA_COMPILER)
  target_sources(viva_cuda PRIVATE resample_kernel.cu)
  set_target_properties(viva_cuda PROPERTIES CUDA_STANDARD 20)
  # The kernel calls constexpr functions of the standard library.
  target_compile_options(viva_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)
else()
  target_sources(viva_cuda PRIVATE without_nvcc.cc)
endif()
