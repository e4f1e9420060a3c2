"""What runs inside the child processes. Keeps to Python 3.8, and imports nothing from the rest of triage."""
