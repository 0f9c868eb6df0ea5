"""Read, write and patch .xlsx files. Nothing else knows XML."""
