//! Splits combined samplers into a texture and a sampler.
