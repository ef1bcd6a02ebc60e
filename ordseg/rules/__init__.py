"""What a valid mask is, as the training masks show it. No torch."""
