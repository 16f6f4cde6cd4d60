//! Writes PTX for CUDA.
