"""From a failure to the line of the user's own source. No line is better than a wrong one."""
