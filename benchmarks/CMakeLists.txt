find_package(faiss REQUIRED)

add_library(bare_faiss MODULE bare_faiss.cc)
target_link_libraries(bare_faiss PRIVATE faiss)
