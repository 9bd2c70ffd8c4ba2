"""Drive the Linux crypto API with scatterlists of any shape."""
