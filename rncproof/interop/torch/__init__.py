"""Reading what a PyTorch module computes, while it runs."""
