"""Capacity that the operator has booked ahead."""
