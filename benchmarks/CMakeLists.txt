find_package(faiss REQUIRED)

add_library(bare_faiss MODULE bare_faiss.cc)
target_link_libraries(bare_faiss PRIVATE faiss)

add_library(tuned_graph MODULE tuned_graph.cc)
target_include_directories(tuned_graph PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(tuned_graph PRIVATE viva torch)
