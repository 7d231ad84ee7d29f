"""Users' transducers: compiling them into arrays, and applying them to lattices."""
