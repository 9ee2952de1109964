"""Pictures of workflows. `outline` says what to show, `layout` where; the rest draw it."""
