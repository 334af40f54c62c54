"""From a mesh or scans to a library entry."""
