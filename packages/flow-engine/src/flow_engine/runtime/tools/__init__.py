"""The tools that SDK agents can call."""
