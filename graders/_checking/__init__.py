"""What a learner runs: the judge, and its three doors."""
