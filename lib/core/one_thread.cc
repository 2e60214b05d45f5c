#include "core/one_thread.h"

// From the OpenMP and MKL runtimes that the libraries bring, if they were built with them.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
[[gnu::weak]] int omp_get_max_threads();
[[gnu::weak]] void omp_set_num_threads(int);
[[gnu::weak]] int omp_get_max_active_levels();
[[gnu::weak]] void omp_set_max_active_levels(int);
[[gnu::weak]] int MKL_Set_Num_Threads_Local(int);
}
// NOLINTEND(readability-identifier-naming)

namespace viva {

OneThread::OneThread() {
  if (omp_set_num_threads) {
    openmp_threads_ = omp_get_max_threads();
    openmp_levels_ = omp_get_max_active_levels();
    omp_set_num_threads(1);
    omp_set_max_active_levels(0);  // For OpenCV, whose loops name their own number of threads.
  }
  if (MKL_Set_Num_Threads_Local) mkl_threads_ = MKL_Set_Num_Threads_Local(1);
}

OneThread::~OneThread() {
  if (MKL_Set_Num_Threads_Local) MKL_Set_Num_Threads_Local(mkl_threads_);
  if (omp_set_num_threads) {
    omp_set_max_active_levels(openmp_levels_);
    omp_set_num_threads(openmp_threads_);
  }
}

}  // namespace viva
