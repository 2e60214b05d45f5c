# FFmpeg loads these two by name, and wants every function that its loader lists to be there.
find_file(FFNVCODEC_LOADER ffnvcodec/dynlink_loader.h REQUIRED)
file(READ ${FFNVCODEC_LOADER} loader)
string(REGEX MATCHALL "\"cu[A-Za-z0-9_]+\"" names "${loader}")
list(REMOVE_DUPLICATES names)
list(TRANSFORM names REPLACE "\"(.*)\"" "extern \"C\" [[gnu::weak]] int \\1() { return 0@end@ }")
list(JOIN names "\n" idle)
set(end ";")
file(CONFIGURE OUTPUT idle.cc CONTENT "${idle}\n")

add_library(stand_in_cuda SHARED stand_in_driver.cc ${CMAKE_CURRENT_BINARY_DIR}/idle.cc)
target_include_directories(stand_in_cuda PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(stand_in_cuda PRIVATE PkgConfig::FFmpeg)
set_target_properties(stand_in_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 UNITY_BUILD OFF)

# It has nothing of its own: a search for a symbol goes on into what it links.
file(CONFIGURE OUTPUT empty.cc CONTENT "")
add_library(stand_in_nvcuvid SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.cc)
target_link_libraries(stand_in_nvcuvid PRIVATE -Wl,--no-as-needed stand_in_cuda)
set_target_properties(stand_in_nvcuvid PROPERTIES OUTPUT_NAME nvcuvid SOVERSION 1)
