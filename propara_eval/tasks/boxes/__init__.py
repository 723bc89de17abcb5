"""What each box holds after each operation (Kim and Schuster 2023)."""
