"""The reward game of Huang et al.: one sum, shared in proportion to speed."""
