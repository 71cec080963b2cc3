"""The browser as one more rig. The page draws and reports; every rule stays on this side."""
