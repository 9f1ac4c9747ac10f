"""Run one scenario against one sandbox, and record what was seen."""
