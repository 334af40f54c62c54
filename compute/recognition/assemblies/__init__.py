"""Names the parts of a scan, and follows them from view to view."""
