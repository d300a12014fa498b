"""The compiled kernels, and the threads and vector instructions on which they run."""
