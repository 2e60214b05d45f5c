# Makes the target `torch`: from the CMake package, or from TORCH_FOLDER.
set(TORCH_FOLDER "" CACHE PATH "The folder of the Python package torch, as PyPI has it")

if(NOT TORCH_FOLDER)
  find_package(Torch REQUIRED GLOBAL)
  return()
endif()

# The CMake files in that package want much more of the CUDA toolkit than its compiler.
add_library(torch INTERFACE)
target_include_directories(torch SYSTEM INTERFACE ${TORCH_FOLDER}/include)
set(libraries torch_cpu c10)
if(CMAKE_CUDA_COMPILER AND EXISTS ${TORCH_FOLDER}/lib/libtorch_cuda.so)
  list(PREPEND libraries torch_cuda)
endif()
list(TRANSFORM libraries REPLACE ".+" "${TORCH_FOLDER}/lib/lib\\0.so")
# Nothing names a symbol of the CUDA backend, which registers itself when it is loaded.
target_link_libraries(torch INTERFACE -Wl,--no-as-needed ${libraries} -Wl,--allow-shlib-undefined)
