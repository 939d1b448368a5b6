"""Check results against R."""
