#pragma once

// Marks a function whose loops are written for the compiler to vectorise, once for each kind of
// processor. The choice among them is made at load time, before the thread sanitizer is ready.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define VIVA_VECTORIZED \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), flatten))
#else
#define VIVA_VECTORIZED
#endif
