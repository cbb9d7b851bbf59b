"""From structured ops to vector ops, and the rewrites that then improve and lower those."""
