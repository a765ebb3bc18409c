"""The parts of real_stacks.py: its models, the stacks, the planted faults and the scoring."""
