"""An autograder for Gradescope: `bundle` makes its zip, and `run` is what runs there."""
