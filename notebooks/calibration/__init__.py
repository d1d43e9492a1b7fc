"""How often each measure is right, on simulated agents whose weights are known."""
