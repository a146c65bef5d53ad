"""Dense networks: their layers, gradients and updates."""
