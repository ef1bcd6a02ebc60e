"""What a valid mask is, learning that from masks, and checking a mask. No torch."""
