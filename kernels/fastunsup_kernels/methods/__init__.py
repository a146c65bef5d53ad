"""The kernels that serve one method, or one family of them."""
