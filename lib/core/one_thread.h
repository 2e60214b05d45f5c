#pragma once

namespace viva {

// While it lives, OpenMP and MKL do the calling thread's work on that thread alone. Each worker has
// a core of its own, so LibTorch, OpenCV and Faiss must not fan out. Their own settings for this
// would also change the host's use of them; these belong to the thread, and are put back.
class OneThread {
 public:
  OneThread();
  OneThread(const OneThread&) = delete;
  OneThread& operator=(const OneThread&) = delete;
  ~OneThread();

 private:
  int openmp_threads_ = 0;
  int openmp_levels_ = 0;
  int mkl_threads_ = 0;
};

}  // namespace viva
