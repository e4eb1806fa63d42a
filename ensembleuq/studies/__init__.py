"""What belongs to one paper: stand-in data, printed tables and claim checking."""
