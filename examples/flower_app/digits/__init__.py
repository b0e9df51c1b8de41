"""A Flower app with a PyTorch model, whose clients are paid by fairdue."""
