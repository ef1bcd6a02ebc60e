"""The paper's protocol: many runs from one file, and their tables and plots."""
