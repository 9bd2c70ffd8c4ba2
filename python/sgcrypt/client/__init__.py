"""The Python client of /dev/sgcrypt."""
