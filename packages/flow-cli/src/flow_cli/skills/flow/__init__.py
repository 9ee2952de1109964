"""The `flow` skill: SKILL.md teaches an agent to write, test and run workflows."""
