add_subdirectory(cuda)

# The code that needs only LibTorch, which tests and benchmarks link too.
add_library(viva_torch_ops STATIC onednn.cc torch_ops.cc)
target_link_libraries(viva_torch_ops PUBLIC viva_cuda)
target_link_libraries(viva_cuda PUBLIC viva_torch_ops)

# OneThread is compiled in again, so that it finds the OpenMP and the MKL that LibTorch brings.
add_library(viva_torch MODULE plugin.cc ${PROJECT_SOURCE_DIR}/lib/core/one_thread.cc)
target_link_libraries(viva_torch PRIVATE viva viva_torch_ops absl::flat_hash_map
                      nlohmann_json::nlohmann_json)
set_target_properties(viva_torch PROPERTIES CXX_VISIBILITY_PRESET hidden INSTALL_RPATH "$ORIGIN"
                      LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:viva>)
