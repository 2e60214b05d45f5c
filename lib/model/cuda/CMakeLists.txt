# It needs nothing of the engine but the files named here, so tests/gpu can build it by itself.
set(lib ${CMAKE_CURRENT_SOURCE_DIR}/../..)
add_library(viva_cuda STATIC cuda_runner.cc resample_kernel.cu upload.cc)
target_include_directories(viva_cuda PUBLIC ${lib} ${lib}/../include)
target_link_libraries(viva_cuda PUBLIC torch)
set_target_properties(viva_cuda PROPERTIES CUDA_STANDARD 20)
# The kernel calls constexpr functions of the standard library.
target_compile_options(viva_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)
