# What takes the place of pytorch-cpu in environment.yml where there is an NVIDIA driver.
dependencies:
  - pytorch-gpu=2.13
  - cuda-nvcc
  # PyTorch's CMake files ask for these.
  - cuda-libraries-dev
  - cuda-nvtx-dev
