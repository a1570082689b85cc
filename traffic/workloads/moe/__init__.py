"""Expert-parallel decoding of a Mixture-of-Experts model."""
