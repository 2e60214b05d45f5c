"""Gets model packages from the hub. Nothing here imports PyTorch, which viva.export needs."""
