# Makes the target `onnxruntime`. Its packagers lay out the headers in different ways, and the CMake
# files that come with it do not always follow them.
find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)
find_path(ONNXRUNTIME_HEADERS onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session
          REQUIRED)
add_library(onnxruntime INTERFACE)
target_include_directories(onnxruntime SYSTEM INTERFACE ${ONNXRUNTIME_HEADERS})
target_link_libraries(onnxruntime INTERFACE ${ONNXRUNTIME_LIBRARY})
