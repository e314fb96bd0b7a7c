"""The environment of any process that fits models."""

# The pool is the parallelism, thread pools do not survive a fork, and a sum split over threads would change the draws.
ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS"), "1"
)
