"""Scalar expressions, arrays of them and loops over them: the form that every model takes."""
