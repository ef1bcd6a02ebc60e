"""Which files are the images, and which their truth. Patterns say it, and are guessed where the user gives none."""
