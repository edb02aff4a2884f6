"""What the harness runs in processes of their own, as `python -m`."""
