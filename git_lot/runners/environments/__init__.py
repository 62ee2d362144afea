"""The installed dependencies that a gate borrows from a worktree, or that are prepared for it."""
