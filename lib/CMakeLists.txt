# Debian's Faiss names it, and does not look for it.
find_package(OpenMP QUIET COMPONENTS CXX)
find_package(faiss REQUIRED)
find_package(Iconv REQUIRED)
find_package(nlohmann_json REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/onnxruntime.cmake)
find_package(OpenCV REQUIRED COMPONENTS core imgproc)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(re2 QUIET)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(Curl REQUIRED IMPORTED_TARGET libcurl>=7.87)
pkg_check_modules(Deflate REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(FFmpeg REQUIRED IMPORTED_TARGET GLOBAL libavcodec libavformat libavutil libswresample
                  libswscale)
pkg_check_modules(Icu REQUIRED IMPORTED_TARGET icu-i18n icu-uc)
pkg_check_modules(SentencePiece REQUIRED IMPORTED_TARGET sentencepiece)
pkg_check_modules(SQLite REQUIRED IMPORTED_TARGET sqlite3>=3.51.3)
pkg_check_modules(Tiff REQUIRED IMPORTED_TARGET libtiff-4>=4.5)
pkg_check_modules(Utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(Webp REQUIRED IMPORTED_TARGET libwebp libwebpdemux)
if(NOT re2_FOUND)  # Debian describes it to pkg-config alone.
  pkg_check_modules(Re2 REQUIRED IMPORTED_TARGET re2)
  add_library(re2::re2 ALIAS PkgConfig::Re2)
endif()

add_library(viva_headers INTERFACE)
target_include_directories(viva_headers INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(viva_headers INTERFACE cxx_std_20)
target_link_libraries(viva_headers INTERFACE absl::cord absl::status absl::statusor absl::time)

add_library(viva SHARED)
add_library(viva::viva ALIAS viva)
target_link_libraries(viva PUBLIC viva_headers)
set_target_properties(viva PROPERTIES BUILD_RPATH "$ORIGIN" INSTALL_RPATH "$ORIGIN")

# Makes a folder a target. Its include path holds a link to that folder alone, so it can include
# only the layers that it USES: the compiler enforces that layers point down.
function(viva_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;OWNS")
  set(root ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${name} ${root}/${name} SYMBOLIC)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cc)
  list(FILTER sources EXCLUDE REGEX /libtorch/)  # It is a library of its own.
  add_library(viva_${name} OBJECT ${sources})
  target_include_directories(viva_${name} PUBLIC ${root})
  target_compile_options(viva_${name} PRIVATE -fno-semantic-interposition)
  list(TRANSFORM arg_USES PREPEND viva_)
  target_link_libraries(viva_${name} PUBLIC ${arg_USES} PRIVATE ${arg_OWNS})
  target_link_libraries(viva PRIVATE viva_${name})
endfunction()

viva_layer(core USES headers OWNS PkgConfig::Deflate OpenSSL::Crypto PkgConfig::Utf8proc)
target_link_libraries(viva_core PUBLIC absl::cleanup absl::flat_hash_map
                      absl::flat_hash_set absl::str_format absl::strings Threads::Threads)
viva_layer(sql USES core)
viva_layer(stats USES headers)
viva_layer(store USES core OWNS PkgConfig::SQLite nlohmann_json::nlohmann_json)
viva_layer(files USES core OWNS PkgConfig::Curl PkgConfig::Icu)
viva_layer(media USES core files OWNS PkgConfig::FFmpeg PkgConfig::Icu Iconv::Iconv PkgConfig::Tiff
           PkgConfig::Webp re2::re2)
viva_layer(model USES core OWNS onnxruntime ${CMAKE_DL_LIBS} nlohmann_json::nlohmann_json re2::re2
           PkgConfig::Icu PkgConfig::SentencePiece PkgConfig::Utf8proc opencv_core)
if(VIVA_TORCH)
  include(${PROJECT_SOURCE_DIR}/cmake/torch.cmake)
  add_subdirectory(model/backends/libtorch)
endif()
viva_layer(vision USES core model OWNS PkgConfig::Utf8proc opencv_core opencv_imgproc $<TARGET_NAME_IF_EXISTS:opencv_geometry>)
viva_layer(vector USES core OWNS faiss)
viva_layer(functions USES core stats store media model vision vector OWNS re2::re2 PkgConfig::Utf8proc
           nlohmann_json::nlohmann_json)
viva_layer(video USES core store files media vision)
viva_layer(plan USES core sql stats store)
viva_layer(exec USES core stats store video vision vector plan)
viva_layer(cluster USES functions exec)
viva_layer(optimizer USES functions exec)
viva_layer(engine USES cluster optimizer)
viva_layer(ingest USES engine OWNS re2::re2)
viva_layer(export USES engine)
viva_layer(erasure USES engine OWNS re2::re2)
viva_layer(receipts USES engine OWNS nlohmann_json::nlohmann_json)
viva_layer(streaming USES ingest erasure)
viva_layer(statements USES ingest erasure)
viva_layer(api USES receipts streaming statements)

# The loops of a warm query, most of which only -O3 turns into vector code.
set_source_files_properties(
  core/column.cc core/packing.cc exec/eval/evaluator.cc exec/operators/join_table.cc functions/scalar/comparisons.cc
  functions/kernels.cc functions/scalar/lists.cc functions/scalar/min_score.cc functions/models/similarity.cc
  PROPERTIES COMPILE_OPTIONS -O3)
