"""The recommended method: small networks blended with a Gaussian process."""
