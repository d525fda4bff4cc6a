"""What an instructor runs: an nbgrader course, from the LMS to the grade sheet."""
