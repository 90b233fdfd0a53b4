"""The CUDA back end: Triton kernels on torch's memory and streams."""
